from concurrent.futures import ThreadPoolExecutor

import pytest

import zhuyi
from zhuyi import Glossary, Memory
from zhuyi.memory import saving
from zhuyi.memory.saving import save_entry

READING = ("zh", "en", None)


@pytest.mark.parametrize("suffix", ["tsv", "csv", "jsonl", "xlsx", "tmx", "tbx", "po"])
def test_every_format_is_made_and_added_to(tmp_path, suffix):
    path, entries = tmp_path / f"mine.{suffix}", {"猫": 'a "cat", <b>', "狗": "=SUM(A1)"}
    for entry in [("猫", "wrong"), *entries.items()][suffix == "po" :]:
        save_entry(Memory, path, *entry, READING)
    assert Memory.read(path, *READING) == entries


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_the_file_keeps_its_form(tmp_path, encoding):
    path, text = tmp_path / "terms.csv", "Our terms\r\nNote;English;Chinese\r\nx;cat;猫"
    path.write_bytes(text.encode(encoding))
    save_entry(Glossary, path, "狗", "dog", ("zh", "en", "gb18030"))
    assert path.read_bytes() == f"{text}\r\n;dog;狗\r\n".encode(encoding)


def test_what_the_file_cannot_hold_and_what_changed_meanwhile_are_left_alone(tmp_path, monkeypatch):
    (path := tmp_path / "terms.tsv").write_bytes(before := "貓\tcat\n".encode("big5"))
    with pytest.raises(zhuyi.ZhuyiError, match="unchanged"):
        save_entry(Glossary, path, "狗", "🐕", ("zh", "en", "big5"))
    assert path.read_bytes() == before

    def edited_outside(*arguments):
        content = add(*arguments)
        path.write_bytes(b"theirs\tedit\n")
        return content

    add = saving._add_line
    monkeypatch.setattr(saving, "_add_line", edited_outside)
    with pytest.raises(zhuyi.ZhuyiError, match="another program"):
        save_entry(Glossary, path, "狗", "dog", ("zh", "en", "big5"))
    assert path.read_bytes() == b"theirs\tedit\n"


def test_concurrent_writers_lose_no_entry(tmp_path):
    path = tmp_path / "terms.tsv"
    expected = {f"词{index}": f"word {index}" for index in range(60)}
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(lambda entry: save_entry(Glossary, path, *entry, READING), expected.items()))
    assert Glossary.read(path, *READING) == expected


def test_read_only_file_is_not_replaced(tmp_path):
    path = tmp_path / "terms.tsv"
    path.write_text("猫\tcat\n", "utf-8")
    path.chmod(0o444)
    with pytest.raises(zhuyi.ZhuyiError, match="read-only"):
        save_entry(Glossary, path, "狗", "dog", READING)
    assert path.read_text("utf-8") == "猫\tcat\n"
