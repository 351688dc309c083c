"""Small random models of each pretrained family, saved as the real repositories lay them out."""

import io
import json
import random
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import pytest
import safetensors.torch
import sentencepiece
import torch

SENTENCES = ["The small dog runs.", "A cat sits on the warm roof and waits for the birds.", "我喜欢猫。", "Water"]
NLLB_CODES = ["deu_Latn", "eng_Latn", "zho_Hans", "zho_Hant"]
OPUS_CHINESE_CODES = ["cmn", "cmn_Hant", "cmn_Hans", "lzh", "wuu", "yue", "yue_Hans", "yue_Hant", "zho"]
BART_SIZE = {
    "d_model": 32,
    "encoder_layers": 2,
    "decoder_layers": 3,
    "encoder_attention_heads": 4,
    "decoder_attention_heads": 4,
    "encoder_ffn_dim": 48,
    "decoder_ffn_dim": 48,
    "max_position_embeddings": 128,
    "scale_embedding": True,
}
T5_SIZE = {"d_model": 32, "d_kv": 6, "d_ff": 48, "num_layers": 3, "num_decoder_layers": 2, "num_heads": 4}


@dataclass
class RandomModel:
    folder: Path
    languages: dict  # As zhuyi is told them.
    prompt: str = ""  # As transformers is.
    source_code: str | None = None
    target_code: str | None = None

    def in_transformers(self, folder=None):
        from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

        options = {"src_lang": self.source_code} if self.source_code else {}
        folder = folder or self.folder
        # PyTorch's own unpickler is the reference for the pre-zip format. The tests wrote these files themselves.
        load = torch.load
        with patch("torch.load", lambda path, **options: load(path, **options | {"weights_only": False})):
            model = AutoModelForSeq2SeqLM.from_pretrained(folder)
        return model.eval(), AutoTokenizer.from_pretrained(folder, **options)


def learn_pieces(path, seed=0, **options):
    rng, words = random.Random(seed), " ".join([*SENTENCES, "translate English to German: Hund läuft X1 0 2"]).split()
    model = io.BytesIO()
    lines = (" ".join(rng.sample(words, 6)) for _ in range(200))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=lines,
        model_writer=model,
        vocab_size=90 - 9 * seed,
        hard_vocab_limit=False,
        character_coverage=1.0,
        minloglevel=2,
        **options,
    )
    path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [processor.id_to_piece(id_) for id_ in range(len(processor))]


def write_json(path, content):
    path.write_text(json.dumps(content))


def randomized(model):
    for name, weight in [*model.named_parameters(), *model.named_buffers()]:
        if "embed_positions" not in name:
            weight.data.normal_(1 if "norm.weight" in name else 0, 0.25)
    return model


def save_as_pickle(model, folder, shards=1):
    model.config.save_pretrained(folder)
    model.generation_config.save_pretrained(folder)
    weights = model.state_dict()
    if shards == 1:
        return torch.save(weights, folder / "pytorch_model.bin", _use_new_zipfile_serialization=False)
    places = {name: f"pytorch_model-{n % shards + 1:05}-of-{shards:05}.bin" for n, name in enumerate(weights)}
    for file in set(places.values()):
        torch.save({name: weights[name] for name in places if places[name] == file}, folder / file)
    return write_json(folder / "pytorch_model.bin.index.json", {"metadata": {}, "weight_map": places})


def marian(folder, codes=(), languages=None):
    from transformers import MarianConfig, MarianMTModel

    pieces = {*learn_pieces(folder / "source.spm")[3:], *learn_pieces(folder / "target.spm", 1, model_type="bpe")[3:]}
    vocabulary = ["</s>", "<unk>", *codes, *sorted(pieces), "<pad>"]
    write_json(folder / "vocab.json", {piece: id_ for id_, piece in enumerate(vocabulary)})
    source, target = languages or ("eng", "gem" if codes else "deu")
    write_json(folder / "tokenizer_config.json", {"source_lang": source, "target_lang": target})
    pad = len(vocabulary) - 1
    marks = {"pad_token_id": pad, "decoder_start_token_id": pad}
    model = randomized(
        MarianMTModel(MarianConfig(vocab_size=pad + 1, activation_function="swish", **marks, **BART_SIZE))
    )
    model.generation_config.bad_words_ids = [[pad], [9]]
    if codes and not languages:
        model.save_pretrained(folder)
        return RandomModel(folder, {"target": "de"}, ">>deu<< ")
    save_as_pickle(model, folder)
    return RandomModel(folder, {})


def t5(folder, gated=False):
    from transformers import T5Config, T5ForConditionalGeneration

    pieces = learn_pieces(folder / "spiece.model", pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    options = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False} if gated else {}
    model = T5ForConditionalGeneration(
        T5Config(vocab_size=len(pieces) + 104, decoder_start_token_id=0, **options, **T5_SIZE)
    )
    if gated:
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    randomized(model).save_pretrained(folder, max_shard_size="40KB")
    made = RandomModel(folder, {"source": "en", "target": "de"}, "translate English to German: ")
    if gated:  # As transformers 5 saves a tokenizer: in tokenizer.json alone.
        made.in_transformers()[1].save_pretrained(folder)
        (folder / "spiece.model").unlink()
    return made


def madlad(folder):
    from transformers import T5Config, T5ForConditionalGeneration

    marks = {"unk_id": 0, "bos_id": 1, "eos_id": 2, "bos_piece": "<s>"}
    pieces = learn_pieces(folder / "spiece.model", user_defined_symbols=["<2de>", "<2zh>", "<2zh_Hant>"], **marks)
    settings = {"feed_forward_proj": "gated-gelu", "decoder_start_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    model = T5ForConditionalGeneration(T5Config(vocab_size=len(pieces), **settings, **T5_SIZE))
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    weights = randomized(model).state_dict()
    del weights["shared.weight"], weights["encoder.embed_tokens.weight"]
    safetensors.torch.save_file(weights, folder / "model.safetensors", {"format": "pt"})
    config = {"model_type": "t5", "vocab_size": len(pieces), "tie_word_embeddings": False}
    write_json(folder / "config.json", config | settings | T5_SIZE)
    write_json(folder / "tokenizer_config.json", {"extra_ids": 0, "pad_token": "<s>"})
    return RandomModel(folder, {"target": "de"}, "<2de> ")


def m2m100(folder):
    from transformers import M2M100Config, M2M100ForConditionalGeneration

    pieces = learn_pieces(folder / "sentencepiece.bpe.model", model_type="bpe")
    vocabulary = ["<s>", "<pad>", "</s>", "<unk>", *sorted(pieces[3:])]
    write_json(folder / "vocab.json", {piece: id_ for id_, piece in enumerate(vocabulary)})
    save_as_pickle(
        randomized(M2M100ForConditionalGeneration(M2M100Config(vocab_size=len(vocabulary) + 108, **BART_SIZE))),
        folder,
        3,
    )
    return RandomModel(folder, {"source": "zh", "target": "de"}, source_code="zh", target_code="__de__")


def nllb(folder):
    from transformers import M2M100Config, M2M100ForConditionalGeneration

    pieces = learn_pieces(folder / "sentencepiece.bpe.model", model_type="bpe")
    added = enumerate([*NLLB_CODES, "<mask>"], len(pieces) + 1)
    numbered = {str(id_): {"content": piece, "special": True} for id_, piece in added}
    settings = {"tokenizer_class": "NllbTokenizer", "additional_special_tokens": NLLB_CODES}
    write_json(folder / "tokenizer_config.json", settings | {"added_tokens_decoder": numbered})
    randomized(M2M100ForConditionalGeneration(M2M100Config(vocab_size=len(pieces) + 8, **BART_SIZE))).save_pretrained(
        folder
    )
    made = RandomModel(folder, {"source": "zh-TW", "target": "de"}, source_code="zho_Hant", target_code="deu_Latn")
    made.in_transformers()[1].save_pretrained(folder)
    return made


MAKERS = {
    "marian": marian,
    "marian with several targets": lambda folder: marian(folder, [">>deu<<", ">>nld<<"]),
    "t5": t5,
    "flan-t5": lambda folder: t5(folder, gated=True),
    "madlad": madlad,
    "m2m100": m2m100,
    "nllb": nllb,
}
# The language names, target tokens and weight format of real OPUS-MT repositories.
OPUS_MAKERS = {
    "opus-mt-zh-en": lambda folder: marian(folder, languages=("zho", "eng")),
    "opus-mt-en-zh": lambda folder: marian(folder, [f">>{code}<<" for code in OPUS_CHINESE_CODES], ("eng", "zho")),
    "opus-mt-en-pt": lambda folder: marian(folder, [">>pob<<", ">>por<<"], ("eng", "por")),
}


@pytest.fixture(scope="session")
def random_model(tmp_path_factory):
    made = {}

    def get(name):
        if name not in made:
            torch.manual_seed(0)
            made[name] = (MAKERS | OPUS_MAKERS)[name](tmp_path_factory.mktemp("family"))
        return made[name]

    return get


@pytest.fixture(params=MAKERS)
def family(request, random_model):
    return random_model(request.param)


def greedy_ids(translator, languages, sentences=SENTENCES):
    """zhuyi's source ids and greedy output ids for each sentence, with no protection in between."""
    from zhuyi.decoding.batching import search_all
    from zhuyi.decoding.engine import Engine
    from zhuyi.models.config import SearchOptions

    model = translator.model
    direction = model.direction(languages.get("source"), languages.get("target"))
    sources = [[*direction.source_prefix, *ids] for ids in model.encode_sources(sentences)]
    return sources, [
        found[0].tokens for found in search_all(Engine(model), sources, SearchOptions(beam=1), direction.target_prefix)
    ]


def assert_transformers_agrees(translator, family, folder=None):
    """The same pieces in, logits within 1e-4, and the same greedy text out."""
    from zhuyi.models.network import Rows

    theirs, tokenizer = family.in_transformers(folder)
    marks, forced = (
        translator.tokenizer.marks,
        family.target_code and tokenizer.convert_tokens_to_ids(family.target_code),
    )
    for sentence, source, output in zip(SENTENCES, *greedy_ids(translator, family.languages), strict=True):
        inputs = tokenizer(family.prompt + sentence, return_tensors="pt").input_ids
        assert inputs.tolist() == [[*source, marks.end]]
        target = torch.tensor([[marks.start, *([forced] if forced else []), *output]])
        with torch.no_grad():
            ours = translator.network.logits(translator.network(Rows.one_per_row(inputs), Rows.one_per_row(target)))
            torch.testing.assert_close(ours, theirs(inputs, decoder_input_ids=target).logits, atol=1e-4, rtol=0)
        generated = theirs.generate(
            inputs,
            max_length=target.shape[1],
            min_length=target.shape[1] - len(output) + 1,
            decoder_input_ids=target[:, : -len(output)],
            forced_eos_token_id=None,
            suppress_tokens=list(marks.unwritable),
        )
        assert generated.tolist() == target.tolist()
        assert (
            translator.tokenizer.decode([output])[0]
            == tokenizer.decode(output, clean_up_tokenization_spaces=False).strip()
        )
