import pytest
import transformers

SIZE = {"num_hidden_layers": 2, "num_attention_heads": 4, "hidden_size": 32, "intermediate_size": 48}
GROUPED = {**SIZE, "num_key_value_heads": 2, "head_dim": 8}
KINDS = {
    "bert": ("AutoModel", "BertConfig", SIZE),
    "gpt2": ("AutoModelForCausalLM", "GPT2Config", {"n_layer": 2, "n_head": 4, "n_embd": 32}),
    "llama": ("AutoModelForCausalLM", "LlamaConfig", GROUPED),
    "sliding window": ("AutoModelForCausalLM", "MistralConfig", {**GROUPED, "sliding_window": 3}),
    "capped scores": ("AutoModelForCausalLM", "Gemma2Config", {**GROUPED, "attn_logit_softcapping": 0.1}),
    "t5": (
        "AutoModelForSeq2SeqLM",
        "T5Config",
        {"num_layers": 2, "num_heads": 4, "d_model": 32, "d_kv": 8, "d_ff": 48, "decoder_start_token_id": 0},
    ),
    "weights only": ("AutoModel", "MPNetConfig", SIZE),
}


@pytest.fixture(scope="session")
def gpt2_tokenizer(from_the_hub):
    return from_the_hub(transformers.AutoTokenizer.from_pretrained, "openai-community/gpt2")


@pytest.fixture(scope="session")
def tiny_model(gpt2_tokenizer):
    """A small random model of a real architecture, with weights large enough for sharp attention."""

    def make(kind):
        auto, config, settings = KINDS[kind]
        model = getattr(transformers, auto).from_config(
            getattr(transformers, config)(vocab_size=len(gpt2_tokenizer), **settings)
        )
        for weight in model.parameters():
            if weight.dim() == 2:
                weight.data.normal_(std=0.25)
        return model

    return make
