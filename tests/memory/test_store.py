import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import zhuyi
from zhuyi import Memory

DAYS = {"Cannot specify days here.": "Hier dürfen keine Tage angegeben werden."}
sentences = st.lists(st.sampled_from(["red", "green", "table", "window", "猫", "狗"]), min_size=1, max_size=6).map(
    " ".join
)


@given(st.lists(st.tuples(st.booleans(), sentences), max_size=25))
def test_after_any_edits_each_entry_is_its_own_best_match_and_no_removed_one_is_found(edits):
    memory, expected = Memory(), {}
    for number, (adds, sentence) in enumerate(edits):
        for each in (memory, expected):
            each.update({sentence: str(number)}) if adds else each.pop(sentence, None)
        found = memory.matches(sentence)
        assert all(expected[match.source] == match.target for match in found)
        assert not adds or found[0] == (sentence, str(number), 1)
    assert memory == expected


def test_a_near_match_is_followed_and_its_own_word_stays_out(t5_small):
    (found,) = t5_small.n_best("Cannot specify months here.", 1, target="de", memory=DAYS)
    assert found.text == "Hier dürfen keine Monate angegeben werden."
    (entry,) = found.entries
    assert (entry.kind, entry.source) == ("near", *DAYS)
    assert min(entry.shares) < 0.01 < 0.5 < entry.weight < 1


def test_a_word_that_the_entry_lacks_is_not_dropped_and_a_letter_that_the_model_lacks_is_kept(t5_small):
    memory = {"error while opening the file": "Fehler beim Öffnen der Datei"}
    assert (
        t5_small.translate("error while opening the big file", target="de", memory=memory)
        == "Fehler beim Öffnen der großen Datei"
    )


def test_numbers_and_placeholders_are_the_new_sentences(t5_small):
    memory = {"Copied 12 files to %s.": "12 Dateien nach %s kopiert."}
    assert (
        t5_small.translate("Copied 731 files to {path}.", target="de", memory=memory)
        == "731 Dateien nach {path} kopiert."
    )


@pytest.mark.parametrize("name", ["zh-en", "zh-en-rnn"])
def test_one_pair_is_right_at_once_and_changes_nothing_else(name, shared_data):
    translator = zhuyi.load(name)
    others = [
        line.split("\t")[0] for line in (shared_data / "tatoeba-zh-en/dev.tsv").read_text("utf-8").splitlines()[:100]
    ]
    before = translator.translate(others)
    translator.memory.add("我把钥匙忘在办公室了。", "My keys are still at work.")
    assert translator.translate(["我把鑰匙忘在辦公室了。", " 我把钥匙忘在办公室了。\n"]) == [
        "My keys are still at work.",
        " My keys are still at work.\n",
    ]
    assert translator.translate("你好。我把钥匙忘在办公室了。").endswith(" My keys are still at work.")
    assert translator.translate(others) == before
    translator.memory.remove("我把钥匙忘在办公室了。")
    assert "still at work" not in translator.translate("我把钥匙忘在办公室了。")


@pytest.mark.parametrize("size", [0, 1, 3])
def test_small_memories_from_the_command_line(cli, write_table, size):
    pairs = [("你好。再见。", "Hi and bye."), ("我喜欢狗。", "I adore dogs."), ("我喜欢鸟。", "I adore birds.")][:size]
    out = cli("translate", "你好。再见。", "我喜欢猫。", "--memory", write_table(pairs), "--json").out
    exact, near = map(json.loads, out.splitlines())
    assert [entry["kind"] for entry in exact["entries"]] == ["exact"][:size]
    assert (exact["translation"] == "Hi and bye.") == (size > 0)
    assert "cat" in near["translation"]
    assert bool(near["entries"]) == (size == 3)


def test_the_real_files_load_in_either_direction(shared_data):
    formats = shared_data / "formats"
    for name, languages, pair in [
        ("tico19/all.en-zh.tmx", ("en", "zh"), ("and along with a fever", "并伴有发热症状")),
        ("django/django.de.po", ("en", "de"), ("Afrikaans", "Afrikaans")),
        ("django/django.de.po", ("en", "de"), ("Monday", "Montag")),
        ("omegat/project_save.tmx", ("en", "fr"), ("Birds in Oregon", "Birds in Oregon")),
        (
            "tmx-lisa-kit/ImportTest1J_many.tmx",
            ("en-US", "en-GB"),
            ("Second entry in US English", "Second entry in UK English"),
        ),
    ]:
        assert Memory.read(formats / name, *languages)[pair[0]] == pair[1]
        assert Memory.read(formats / name, *languages[::-1])[pair[1]] == pair[0]
    assert len(Memory.read(formats / "tmx-lisa-kit/ImportTest1J_many.tmx", "en-US", "en-GB")) == 2
    assert "Click to start." in Memory.read(formats / "tmx-lisa-kit/ImportTest2C.tmx", "en", "fr")
    assert all(Memory.read(path) for path in formats.glob("tmx-lisa-kit/Import*.tmx"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            '<!DOCTYPE tmx [<!ENTITY a SYSTEM "secret.txt">]>'
            '<tmx><body><tu><tuv lang="en"><seg>&a;</seg></tuv></tu></body></tmx>',
            "entities",
        ),
        ("<tmx><body><tu>", "not well-formed"),
        ("<html/>", "not TMX"),
        (
            '<tmx><body><tu><tuv lang="en"><seg>a</seg></tuv><tuv lang="fr"><seg>b</seg></tuv></tu></body></tmx>',
            "languages are: en, fr",
        ),
    ],
)
def test_bad_xml_is_refused(tmp_path, content, message):
    (tmp_path / "past.tmx").write_text(content)
    with pytest.raises(zhuyi.ZhuyiError, match=message):
        Memory.read(tmp_path / "past.tmx", "en", "de")
