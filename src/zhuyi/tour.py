"""The guided tour: its text in either language, and the bundled models' numbers for its figures."""

from dataclasses import replace
from itertools import permutations
from tempfile import TemporaryDirectory

import torch

from zhuyi.api import load_translator, train
from zhuyi.attention.positions import Positions
from zhuyi.classifier import Classifier
from zhuyi.explaining.explanation import Explanation
from zhuyi.explaining.page import WEB, render_page, require_language
from zhuyi.explaining.payload import Json, Payload
from zhuyi.messages import only_warnings
from zhuyi.models.model import Model
from zhuyi.models.network import Rows
from zhuyi.models.transformer import Transformer

_TITLES = {"en": "A tour of attention · zhuyi", "zh": "注意力导览 · zhuyi"}
_SHUFFLED = ["我", "爱", "她"]
_REVIEWS = {
    "en": ["the room was small but lovely", "the staff were rude and the bed was dirty"],
    "zh": ["房间有点小，但是很安静", "前台冷淡，床也很脏"],
}
_LEXICONS = {
    "en": (
        "The room was clean and not noisy, but the staff were rude and slow.",
        {"clean": 2, "noisy": -2, "rude": -3, "slow": -1},
    ),
    "zh": ("房间干净，也不吵，但是前台冷淡，上菜又慢。", {"干净": 2, "吵": -2, "冷淡": -3, "慢": -1}),
}
_STEERED = "图书馆星期一不开门。"
_GLOSSARY, _MEMORY = {"图书馆": "reading room"}, {"图书馆星期天不开门。": "Our library stays closed on Sunday."}


def render_tour(language: str) -> str:
    body, payload = (WEB / f"tour.{require_language(language)}.html").read_text("utf-8"), Payload()
    transformer, recurrent = (
        load_translator(name, device="cpu", precision="float32") for name in ("zh-en", "zh-en-rnn")
    )
    with TemporaryDirectory() as folder, only_warnings():
        reviews = WEB / f"reviews.{language}.tsv"
        classifier = train(reviews, folder, dev=reviews, arch="classifier", device="cpu", progress=False)
    text, scores = _LEXICONS[language]

    def passage(explanation: Explanation) -> Json:
        return payload.passage(explanation.trace.passages[0])

    steered = [
        transformer.explain(_STEERED),
        transformer.explain(_STEERED, glossary=_GLOSSARY),
        transformer.explain(_STEERED, memory=_MEMORY),
    ]
    data = {
        "recurrent": passage(recurrent.explain("你好吗？")),
        "reviews": [payload.trace(classifier.explain(review).trace) for review in _REVIEWS[language]],
        "lexicon": {
            "traces": [
                payload.trace(Classifier(lexicon=dict.fromkeys(scores, sign)).explain(text).trace) for sign in (-1, 1)
            ],
            "scores": list(scores.values()),
        },
        "steering": [payload.trace(replace(explanation.trace, passages=[])) for explanation in steered],
        "sentence": passage(transformer.explain("我的朋友昨天在图书馆借了一本很有趣的书。")),
        "transformer": passage(transformer.explain("你好，世界！")),
        "shuffle": _shuffles(transformer.model, payload),
    }
    return render_page(_TITLES[language], language, body, "tour.js", data, payload)


@torch.inference_mode()
def _shuffles(model: Model, payload: Payload) -> Json:
    """The encoder's outputs for every order of three pieces, with its positions and without."""
    network, orders = model.network, list(permutations(range(len(_SHUFFLED))))
    assert isinstance(network, Transformer)
    ids = [pieces[-1] for pieces in model.encode_sources([f"。{character}" for character in _SHUFFLED])]
    rows = Rows.padded([[ids[place] for place in order] for order in orders], network.device)
    with_positions = network.encode(rows)
    network.source_positions = Positions()
    return {
        "tokens": _SHUFFLED,
        "orders": orders,
        "with": payload.tensor(with_positions),
        "without": payload.tensor(network.encode(rows)),
    }
