"""The classifiers' peers, on one data set's folder. Each picks its setting on dev, and prints its test accuracy."""

import csv
import json
import sys
import tempfile
from pathlib import Path

import fasttext
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

folder = Path(sys.argv[1])
is_chinese = folder.name == "hotel"


def read(split: str) -> tuple[list[str], list[str]]:
    with (folder / f"{split}.csv").open(encoding="utf-8", newline="") as stream:
        rows = list(csv.DictReader(stream))
    return [" ".join(row["text"] if is_chinese else row["text"].split()).replace("\n", " ") for row in rows], [
        row["label"] for row in rows
    ]


def accuracy(found: list[str], split: tuple[list[str], list[str]]) -> float:
    return round(100 * sum(a == b for a, b in zip(found, split[1], strict=True)) / len(found), 1)


train, dev, test = map(read, ("train", "dev", "test"))
vectors = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2), token_pattern=r"\S+").fit(train[0])
svms = [LinearSVC(C=strength).fit(vectors.transform(train[0]), train[1]) for strength in (0.3, 1, 3)]
predictors = {"SVM": [lambda texts, svm=svm: svm.predict(vectors.transform(texts)) for svm in svms]}
with tempfile.NamedTemporaryFile("w", encoding="utf-8") as lines:
    lines.writelines(f"__label__{label} {text}\n" for text, label in zip(*train, strict=True))
    lines.flush()
    models = [
        fasttext.train_supervised(lines.name, wordNgrams=2, epoch=epochs, lr=0.5, dim=20, thread=1, verbose=0)
        for epochs in (5, 25)
    ]
predictors["fastText"] = [
    lambda texts, model=model: [best[9:] for (best,) in model.predict(texts)[0]] for model in models
]
if not is_chinese:
    vader = SentimentIntensityAnalyzer().polarity_scores
    predictors["VADER"] = [lambda texts: ["positive" if vader(text)["compound"] >= 0 else "negative" for text in texts]]
chosen = {name: max(each, key=lambda predict: accuracy(predict(dev[0]), dev)) for name, each in predictors.items()}
print(json.dumps({"data": folder.name} | {name: accuracy(predict(test[0]), test) for name, predict in chosen.items()}))
