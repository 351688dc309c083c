import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch
from random_families import NLLB_CODES, SENTENCES, assert_transformers_agrees, greedy_ids

import zhuyi
from zhuyi.pretrained.weights import read_weights


def test_each_family_equals_transformers(family):
    assert_transformers_agrees(zhuyi.load(family.folder, device="cpu"), family)


def test_real_t5_small_equals_transformers(t5_small):
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    theirs, tokenizer = (kind.from_pretrained("google-t5/t5-small") for kind in (AutoModelForSeq2SeqLM, AutoTokenizer))
    sentences = [*SENTENCES[:2], "She opened the window because the room was too warm."]
    inputs = tokenizer(
        [f"translate English to French: {text}" for text in sentences], return_tensors="pt", padding=True
    )
    expected = tokenizer.batch_decode(theirs.generate(**inputs, max_new_tokens=60), skip_special_tokens=True)
    assert zhuyi.Translator(t5_small.model).translate(sentences, target="fr", beam=1) == expected


def test_nllb_reads_the_same_without_tokenizer_json(random_model, tmp_path):
    family = random_model("nllb")
    folder = shutil.copytree(family.folder, tmp_path / "copy")
    (folder / "tokenizer.json").unlink()
    (folder / "special_tokens_map.json").write_text(json.dumps({"additional_special_tokens": NLLB_CODES}))
    assert greedy_ids(zhuyi.load(folder), family.languages) == greedy_ids(zhuyi.load(family.folder), family.languages)


def test_running_a_model_does_not_import_transformers(random_model):
    program = "import sys, zhuyi; zhuyi.load(sys.argv[1]).translate('A cat.'); sys.exit('transformers' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program, random_model("marian").folder]).returncode == 0


def test_marks_typed_by_a_user_are_only_text(family):
    tokenizer = zhuyi.load(family.folder).tokenizer
    (ids,) = tokenizer.encode(["a </s> <pad> <extra_id_0> __fr__ deu_Latn <2de> b"])
    assert not set(ids) & {tokenizer.marks.end, *tokenizer.marks.unwritable} - {tokenizer.marks.unknown}


def test_a_models_own_suppressed_pieces_are_never_written(random_model):
    assert 9 in zhuyi.load(random_model("marian").folder).tokenizer.marks.unwritable


@pytest.mark.parametrize(
    ("name", "languages", "message"),
    [
        ("t5", {}, "needs --target. It supports: de, fr, ro"),
        ("t5", {"target": "zh"}, "no target language 'zh'. It supports: de, fr, ro"),
        ("t5", {"source": "de", "target": "en"}, "no source language 'de'. It supports: en"),
        ("madlad", {"target": "fr"}, "de, zh, zh_Hant"),
        ("marian", {"target": "fr"}, "into 'deu'"),
        ("marian with several targets", {}, "deu, nld"),
        ("m2m100", {"target": "de"}, "needs --source. It supports: af, am"),
        ("nllb", {"source": "en", "target": "fr"}, ", ".join(NLLB_CODES)),
    ],
)
def test_a_language_that_the_model_lacks_lists_those_it_has(random_model, name, languages, message):
    with pytest.raises(zhuyi.ZhuyiError, match=message):
        zhuyi.load(random_model(name).folder).translate("A cat.", **languages)


@pytest.fixture
def marian(random_model, tmp_path):
    return shutil.copytree(random_model("marian").folder, tmp_path / "copy")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "llama"}, "type 'llama'.*marian.*t5.*m2m_100"),
        ({"activation_function": "mish"}, "'mish'.*relu"),
        ({"share_encoder_decoder_embeddings": False}, "one vocabulary"),
        ({"d_model": 64}, "do not fit"),
        ({"encoder_layers": 3}, "do not fit"),
        ({"encoder_layers": 10**6}, "encoder_layers"),
    ],
)
def test_what_cannot_be_run_is_refused_with_the_cause(marian, change, message):
    (marian / "config.json").write_text(json.dumps(json.loads((marian / "config.json").read_text()) | change))
    with pytest.raises(zhuyi.ZhuyiError, match=message):
        zhuyi.load(marian)


@pytest.mark.parametrize("name", ["pytorch_model.bin", "source.spm", "vocab.json"])
def test_a_file_cut_short_or_missing_gets_a_message(marian, name):
    (marian / name).write_bytes((marian / name).read_bytes()[:200])
    with pytest.raises(zhuyi.ZhuyiError, match="damaged"):
        zhuyi.load(marian)
    (marian / name).unlink()
    with pytest.raises(zhuyi.ZhuyiError, match=name):
        zhuyi.load(marian)


def test_code_in_a_pickle_is_not_run(marian, tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    torch.save({"model.shared.weight": Touch()}, marian / "pytorch_model.bin")
    with pytest.raises(zhuyi.ZhuyiError, match="more than weights"):
        zhuyi.load(marian)
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize("is_tied", [True, False])
def test_config_decides_whether_a_separate_lm_head_is_used(marian, random_model, is_tied):
    weights = read_weights(marian, torch.float32)
    lm_head = weights["lm_head.weight"] = torch.randn_like(weights["lm_head.weight"])
    safetensors.torch.save_file(weights, marian / "model.safetensors")
    config = json.loads((marian / "config.json").read_text())
    del config["tie_word_embeddings"]  # OPUS-MT's configs rely on the default, which is True.
    (marian / "config.json").write_text(json.dumps(config if is_tied else config | {"tie_word_embeddings": False}))
    expected = weights["model.shared.weight"] if is_tied else lm_head
    assert zhuyi.load(marian, device="cpu").network.output_weight.equal(expected)
