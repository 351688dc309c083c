import pytest
import torch
import transformers
from random_families import save_as_pickle

import zhuyi
from zhuyi.pretrained.any_model import load_pretrained


@pytest.fixture
def bert_directory(tmp_path):
    """A BERT in the pre-zip format, with the masked-LM head that real checkpoints have."""
    directory = tmp_path / "bert"
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad"]
    transformers.BertTokenizer({word: index for index, word in enumerate(words)}).save_pretrained(directory)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    model = transformers.BertForMaskedLM(transformers.BertConfig(vocab_size=len(words), **sizes))
    model.config.save_pretrained(directory)
    torch.save(model.state_dict(), directory / "pytorch_model.bin", _use_new_zipfile_serialization=False)
    return directory, model


def test_legacy_encoder_equals_the_saved_one(bert_directory):
    directory, saved = bert_directory
    model, tokenizer = load_pretrained(str(directory))
    inputs = tokenizer("good bad", return_tensors="pt")
    torch.testing.assert_close(model(**inputs).last_hidden_state, saved.eval().bert(**inputs).last_hidden_state)


def test_legacy_causal_model_equals_the_saved_one(bert_directory):
    directory, _ = bert_directory
    config = transformers.GPT2Config(vocab_size=7, n_embd=8, n_layer=1, n_head=2, architectures=["GPT2LMHeadModel"])
    saved = transformers.GPT2LMHeadModel(config).eval()
    save_as_pickle(saved, directory)
    token_ids = torch.tensor([[2, 5, 6]])
    torch.testing.assert_close(load_pretrained(str(directory))[0](token_ids).logits, saved(token_ids).logits)


def test_classifier_trains_from_a_revision_of_a_legacy_encoder(fake_hub, bert_directory, tmp_path):
    fake_hub.publish("org/bert", bert_directory[0], "v1")
    examples = [("good", "positive"), ("bad", "negative")] * 10
    classifier = zhuyi.train(examples, tmp_path / "model", arch="classifier", init="org/bert", revision="v1", steps=20)
    assert classifier.classify("good").label == "positive"


def test_explain_downloads_a_model_that_is_not_a_translator_and_then_works_offline(
    fake_hub, bert_directory, cli, tmp_path
):
    fake_hub.publish("org/bert", bert_directory[0], "v1")
    for is_online in (True, False):
        fake_hub.online = is_online
        outcome = cli("explain", "good", "-m", "org/bert", "--revision", "v1", "-o", tmp_path / "page.html")
        assert outcome.code == 0, outcome.err
    assert "org/bert@v1" in (tmp_path / "page.html").read_text("utf-8")
    assert not {"tf_model.h5", "modeling_custom.py"} & set(fake_hub.fetched)
