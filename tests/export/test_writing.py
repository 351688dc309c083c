import ctranslate2
import pytest
import sentencepiece
from random_families import SENTENCES, assert_transformers_agrees, greedy_ids

import zhuyi
from zhuyi.models.config import ModelConfig, TransformerConfig
from zhuyi.models.model import Model
from zhuyi.text.tokenizer import Tokenizer


def assert_ctranslate2_agrees(translator, folder, languages):
    theirs, pieces = ctranslate2.Translator(str(folder), compute_type="float32"), translator.tokenizer.pieces
    prefix = pieces(translator.model.direction(languages.get("source"), languages.get("target")).target_prefix)
    end = [translator.tokenizer.marks.end] if translator.model.config.family else []
    banned = [[piece] for piece in pieces(translator.tokenizer.marks.unwritable) if piece not in prefix]
    banned += [[piece, code] for code in prefix for piece in pieces(range(len(translator.tokenizer)))]  # Only first.
    for source, output in zip(*greedy_ids(translator, languages), strict=True):
        length = len(prefix) + len(output)
        options = {"beam_size": 1, "max_decoding_length": length, "min_decoding_length": len(prefix) + 1}
        (result,) = theirs.translate_batch([pieces(source + end)], [prefix], suppress_sequences=banned, **options)
        assert result.hypotheses[0] == prefix + pieces(output)


def test_each_family_translates_alike_in_ctranslate2(family, tmp_path):
    translator = zhuyi.load(family.folder, device="cpu")
    translator.export(tmp_path / "out", to="ctranslate2")
    assert_ctranslate2_agrees(translator, tmp_path / "out", family.languages)


def test_each_family_translates_alike_back_in_transformers(family, tmp_path, cli):
    assert cli("export", "-m", family.folder, "--to", "huggingface", "-o", tmp_path / "out").code == 0
    assert_transformers_agrees(zhuyi.load(family.folder, device="cpu"), family, tmp_path / "out")


@pytest.mark.parametrize("positions", ["sinusoidal", "learned", "rotary", "relative", "none"])
def test_each_position_scheme_translates_alike_in_ctranslate2(make_network, positions, tmp_path):
    tokenizer = Tokenizer.learn(SENTENCES, 330)
    sizes = {"vocab_size": len(tokenizer), "target_vocab_size": 99, "positions": positions, "position_base": 500}
    network = TransformerConfig(width=16, encoder_layers=2, decoder_layers=2, heads=2, feed_forward=32, **sizes)
    translator = zhuyi.Translator(
        Model(ModelConfig(longest_source=99, network=network), tokenizer, make_network(**sizes))
    )
    translator.export(tmp_path, to="ctranslate2")
    assert_ctranslate2_agrees(translator, tmp_path, {})


def test_the_bundled_model_runs_in_ctranslate2_as_the_docs_say(tmp_path):
    zhuyi.load().export(tmp_path, to="ctranslate2")
    pieces = sentencepiece.SentencePieceProcessor(str(tmp_path / "tokenizer.model"))
    (result,) = ctranslate2.Translator(str(tmp_path)).translate_batch([pieces.encode("我喜欢猫。", out_type=str)])
    assert pieces.decode(result.hypotheses[0]) == zhuyi.load().translate("我喜欢猫。")


@pytest.mark.parametrize(
    ("model", "library", "message"),
    [("zh-en-rnn", "ctranslate2", "recurrent"), ("zh-en", "huggingface", "Only Marian")],
)
def test_a_form_that_does_not_exist_is_refused_and_leaves_nothing(tmp_path, model, library, message):
    with pytest.raises(zhuyi.ZhuyiError, match=message):
        zhuyi.load(model).export(tmp_path / "out", to=library)
    assert not list(tmp_path.iterdir())


def test_a_folder_in_use_is_not_written_to(tmp_path):
    (tmp_path / "mine.txt").touch()
    with pytest.raises(zhuyi.ZhuyiError, match="not an empty folder"):
        zhuyi.load().export(tmp_path, to="ctranslate2")
