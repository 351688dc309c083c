import errno
import gzip
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import zhuyi
from zhuyi import files

STORED = Path(__file__).parent / "format_1"
TINY = {"width": 16, "steps": 3, "device": "cpu"}


@pytest.mark.parametrize("name", ["transformer", "rnn", "classifier"])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: os.truncate(folder / "model.safetensors", 999), "cut short"),
        (lambda folder: (folder / "model.safetensors").unlink(), "not a whole model"),
        (lambda folder: (folder / "config.json").write_text("{"), "damaged"),
        (lambda folder: rewrite(folder, '"format_version": 1', '"format_version": 99'), "Upgrade"),
        (lambda folder: rewrite(folder, '"width": 16', '"width": 8192'), "does not hold"),
        (lambda folder: rewrite(folder, '"width": 16', '"width": 1000000000000'), "width"),
    ],
)
def test_a_damaged_folder_is_named(tmp_path, name, damage, message):
    damage(folder := shutil.copytree(STORED / name, tmp_path / name))
    with pytest.raises(zhuyi.ZhuyiError, match=message):
        zhuyi.load(folder)


def rewrite(folder, old, new):
    (folder / "config.json").write_text((folder / "config.json").read_text().replace(old, new))


def test_a_disk_that_fills_up_leaves_the_old_model_and_the_run_can_go_on(
    tmp_path, number_pairs, write_table, cli, monkeypatch
):
    folder, data = shutil.copytree(STORED / "transformer", tmp_path / "model"), write_table(number_pairs(40))
    old, real = (folder / "model.safetensors").read_bytes(), Path.open

    def full_at_the_last_file(path, *arguments, **options):
        if path.parent == folder and path.name.startswith(".tokenizer") and path.suffix == files.PARTIAL_SUFFIX:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(path, *arguments, **options)

    command = ["train", data, "-o", folder, "--steps", 3, "--width", 16]
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", full_at_the_last_file)
        outcome = cli(*command, "--overwrite")
    assert (outcome.code, "No space left" in outcome.err) == (1, True)
    assert (folder / "model.safetensors").read_bytes() == old
    assert zhuyi.load(folder).translate("one two")
    assert "Resuming after step 3" in cli(*command).err


def test_bombs_are_refused(tmp_path):
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress((b"a\t" + b"b" * 9997 + b"\n") * 5000))
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", b" " * 50_000_000)
    for path in tmp_path.iterdir():
        with pytest.raises(zhuyi.ZhuyiError, match="times its size"):
            zhuyi.Memory.read(path)


def test_chinese_passes_through_an_ascii_locale_and_a_windows_console(tmp_path):
    (tmp_path / "术语 表.csv").write_text("猫,kätzchen\r\n", "utf-8-sig")
    settings = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "cp1252"}
    command = [
        sys.executable,
        "-m",
        "zhuyi",
        "translate",
        "我喜欢猫。",
        "--json",
        "--glossary",
        tmp_path / "术语 表.csv",
    ]
    assert (
        "kätzchen"
        in json.loads(subprocess.run(command, env=settings, capture_output=True, check=True).stdout)["translation"]
    )
