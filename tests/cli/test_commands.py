import json
import os
import subprocess
import sys

import pytest

import zhuyi

ZHUYI = [sys.executable, "-m", "zhuyi"]
LINES = ["我喜欢猫。", "", "  ", "他在\u2028学校\r读书。", "谢谢。"]


@pytest.fixture(scope="module")
def expected():
    return "".join(f"{line}\n" for line in zhuyi.load().translate(LINES))


@pytest.mark.parametrize("command", [[], ["translate"], ["train"], ["evaluate"]])
def test_help_does_not_import_pytorch(command):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "zhuyi", *command, "--help"], capture_output=True, text=True
    )
    assert result.returncode == 0
    assert "Usage: zhuyi" in result.stdout
    assert "cyclopts" in result.stderr
    assert " torch" not in result.stderr


def test_models_command_does_not_import_pytorch():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "zhuyi", "models"], capture_output=True, text=True
    )
    assert "opus-mt-zh-en" in result.stdout
    assert " torch" not in result.stderr


def test_exit_is_silent_after_triton_was_imported():
    pytest.importorskip("triton")
    program = "import triton; from zhuyi.cli.main import main; main()"
    result = subprocess.run([sys.executable, "-c", program, "--version"], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_arguments_a_pipe_and_a_file_give_the_same_lines(cli, tmp_path, expected):
    content = "".join(f"{line}\r\n" for line in LINES).encode()
    assert cli("translate", *LINES).out == expected
    assert cli("translate", stdin=content).out == expected
    path = tmp_path / "text.txt"
    path.write_bytes(content)
    assert cli("translate", "-i", path, "-o", path).out == ""
    assert path.read_bytes().decode() == expected


def test_an_empty_file_gives_an_empty_file(cli, tmp_path):
    (tmp_path / "in.txt").touch()
    assert cli("translate", "-i", tmp_path / "in.txt", "-o", tmp_path / "out.txt").code == 0
    assert (tmp_path / "out.txt").read_bytes() == b""


def test_a_failure_halfway_leaves_the_file_as_it_was(cli, tmp_path):
    path, content = tmp_path / "text.txt", "好\n".encode() * 30_000 + b"\xff\n"
    path.write_bytes(content)
    outcome = cli("translate", "-i", path, "-o", path)
    assert (outcome.code, "line 30001" in outcome.err) == (1, True)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [content]


def test_an_open_pipe_is_answered_line_by_line_and_a_closed_one_ends_quietly(expected):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*ZHUYI, "translate"], bufsize=0, env=os.environ | {"LC_ALL": "C"}, **pipes) as process:
        for line, answer in zip(LINES, expected.split("\n"), strict=False):
            process.stdin.write(f"{line}\n".encode())
            assert process.stdout.readline().decode() == f"{answer}\n"
        process.stdout.close()
        process.stdin.write("好\n".encode())
        process.stdin.close()
        assert process.stderr.read() == b""


def test_scores_n_best_and_json_agree(cli):
    record = json.loads(cli("translate", "你好吗？", "--json", "--n-best", 3).out)
    assert (record["source"], record["translation"]) == ("你好吗？", record["n_best"][0]["translation"])
    rows = [f"{entry['score']:.4f}\t{entry['translation']}" for entry in record["n_best"]]
    assert cli("translate", "你好吗？", "--n-best", 3).out.splitlines() == [f"1\t{row}" for row in rows]
    assert cli("translate", "你好吗？", "--scores").out.splitlines() == rows[:1]


def test_train_on_two_files_then_evaluate(cli, tmp_path, number_pairs, write_table):
    pairs, model = number_pairs(50), tmp_path / "model"
    sides = [tmp_path / "a.en", tmp_path / "a.zh"]
    for path, texts in zip(sides, zip(*pairs, strict=True), strict=True):
        path.write_text("\n".join(texts), encoding="utf-8")
    trained = cli(
        "train", *sides, "--dev", sides[0], "--dev", sides[1], "-o", model, "--arch", "rnn", "--plain", "--epochs", 9
    )
    assert (trained.code, trained.out) == (0, "")
    assert all(word in trained.err for word in ("loss", "dev BLEU", "left"))
    scores = json.loads(cli("evaluate", write_table(pairs), "-m", model, "--json").out)
    assert scores == zhuyi.load(model).evaluate(pairs)
    assert set(scores) == {"bleu", "chrf", "signature"}
    assert cli("evaluate", *sides, "-m", model).out.startswith(f"BLEU {scores['bleu']:.2f}\nchrF")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train three.txt two.txt -o model", "three.txt has 3 lines and two.txt has 2"),
        ("train absent.tsv -o model", "absent.tsv: No such file"),
        ("train pairs.tsv -o two.txt", "two.txt is a file"),
        ("train pairs.tsv -o model --epochs 0", "epochs"),
        ("train pairs.tsv -o model --epochs 1 --minutes 1", "only one of"),
        ("train pairs.tsv", "--output"),
        ("translate 好 -m absent", "no model folder 'absent'"),
        ("translate 好 -m .", "not a whole model"),
        ("translate 好 -i two.txt", "not both"),
        ("translate -i .", "directory"),
        ("translate 好 --beam many", "beam"),
        ("translate 好 --n-best 0", "from 1 to 64"),
        ("translate 好 -m zh-en --source de", "from 'zh'"),
        ("evaluate two.txt", "no pairs"),
        ("transalte", "transalte"),
    ],
)
def test_bad_input_gets_a_message_and_a_failing_exit_code(cli, tmp_path, monkeypatch, write_table, command, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "three.txt").write_text("a\nb\nc\n")
    (tmp_path / "two.txt").write_text("a\nb\n")
    write_table([("a", "b"), ("c", "d")])
    outcome = cli(*command.split())
    assert outcome.code != 0
    assert outcome.out == ""
    assert message in outcome.err
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize(
    ("command", "option", "prefix"),
    [
        ("translate", "--memory", ""),
        ("translate", "--glossary", ""),
        ("classify", "--lexicon", ""),
        ("classify", "--lexicon", "positive="),
    ],
)
def test_output_never_overwrites_steering_file(cli, tmp_path, command, option, prefix):
    path = tmp_path / "entries.tsv"
    path.write_text("猫\t1\n", "utf-8")
    (tmp_path / "link.tsv").symlink_to(path)
    outcome = cli(command, "猫", option, f"{prefix}{path}", "-o", tmp_path / "link.tsv")
    assert (outcome.code, option in outcome.err) == (1, True)
    assert path.read_text("utf-8") == "猫\t1\n"


def test_sigterm_leaves_no_partial_output(tmp_path):
    command = [*ZHUYI, "translate", "--glossary", tmp_path / "terms.tsv", "-o", tmp_path / "output" / "out.txt"]
    os.mkfifo(tmp_path / "terms.tsv")
    # Opening the pipe blocks until the command reads it, which is after it has opened its output.
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process, (tmp_path / "terms.tsv").open("wb"):
        assert list((tmp_path / "output").iterdir())
        process.terminate()
        assert process.wait() == 143
    assert not list((tmp_path / "output").iterdir())
