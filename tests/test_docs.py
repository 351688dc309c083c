import re
import shlex
from pathlib import Path

import pytest
import uvicorn

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "src/zhuyi/bundled/README.md"]


@pytest.mark.parametrize(
    "page", ["README.md", "README.zh.md", "docs/attention.md", "docs/translate.md", "docs/steer.md", "docs/classify.md"]
)
def test_the_python_examples_run_as_written(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


def test_the_commands_of_both_readmes_run_as_written(cli, t5_small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(uvicorn.Server, "run", lambda self, listeners: None)  # It would never end.
    pairs = "猫\tcat\n狗\tdog\n"
    files = {"pairs.tsv": pairs, "test.tsv": pairs, "in.txt": "猫\n", "my.tsv": "cat\tKatze\ndog\tHund\n"}
    files |= {"guide.md": "# 你好\n", "terms.csv": "猫,kitty\n", "past.tmx": "<tmx/>", "fixes.tsv": "small\t-1\n"}
    files["news.zh.txt"] = "今天下雨了。\n"
    files["reviews.csv"] = "text,label\n" + "lovely,positive\nawful,negative\n" * 3
    for name, content in files.items():
        Path(name).write_text(content, "utf-8")
    lines = [line for page in ROOT.glob("README*.md") for line in page.read_text("utf-8").splitlines()]
    commands = dict.fromkeys(tuple(shlex.split(line, comments=True)[1:]) for line in lines if line.startswith("zhuyi "))
    assert len(commands) > 10
    for command in commands:
        outcome = cli(*command)
        assert outcome.code == 0, (command, outcome.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings_that_exist(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
