"""What `--precision auto` costs in BLEU against float32 with a full beam, in each model's domain and outside it.

    python benchmarks/approximations.py DATA reference bundled t5

DATA is as for quality.py and steering.py. quality.py trains WORK/transformer.
"""

import json
from pathlib import Path
from typing import Any

from measuring import main, report

import zhuyi


def compare(model: str | Path, name: str, data: Any, **languages: str) -> None:
    scores = {
        each: zhuyi.load(model, precision=each).evaluate(data, **languages)["bleu"] for each in ("float32", "auto")
    }
    report(model=Path(model).name, data=name, **scores)


def reference(data: Path, work: Path) -> None:
    for split in ("val", "test_2016_flickr"):
        compare(work / "transformer", split, [data / "multi30k" / f"{split}.{side}" for side in ("de", "en")])
    news = map(json.loads, (data / "terms-en-de/test.jsonl").read_text("utf-8").splitlines())
    compare(work / "transformer", "news", [(row["reference"], row["source"]) for row in news])


def bundled(data: Path, work: Path) -> None:
    for model in ("zh-en", "en-zh"):
        compare(model, "flores", data / "broad-zh-en/dev.tsv")


def t5(data: Path, work: Path) -> None:
    compare("google-t5/t5-small", "postgres", data / "postgres-en-de/test.tsv", source="en", target="de")


if __name__ == "__main__":
    main(__doc__, [reference, bundled, t5])
