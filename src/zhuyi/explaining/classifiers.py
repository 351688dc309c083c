"""Tracing a classifier: one query, and a key and a value for each unit."""

import torch

from zhuyi.classifying.verdicts import verdict
from zhuyi.classifying.weighing import Weigher
from zhuyi.errors import ZhuyiError
from zhuyi.explaining.trace import Layer, Passage, Trace, Verdict, require_length, short_name
from zhuyi.text.units import unit_places

_MOST_UNITS = 20_000


def trace_classification(weigher: Weigher, text: str, name: str) -> Trace:
    places = unit_places(text)
    require_length(len(places), _MOST_UNITS)
    if not places:
        raise ZhuyiError("There is nothing to explain: the text is empty.")
    (weighed,) = weigher([text])
    result = verdict(text, weighed, weigher.labels)
    # With a lexicon alone only its entries are keys, and each is shown whole.
    keys = sorted(weighed.phrases) if weigher.model is None else list(range(len(places)))
    stretches = [(places[key][0], places[key if weigher.model else weighed.phrases[key] - 1][1]) for key in keys]
    weights, scores, vectors, values = (
        torch.tensor(each[keys])[None] for each in (weighed.weights, weighed.scores, weighed.keys, weighed.values)
    )
    query = torch.tensor(weighed.query)[None, None]
    layer = Layer("units", 0, weights[None], query, vectors, values, bias=scores[None] - query @ vectors.mT)
    passage = Passage([text[start:end] for start, end in stretches], [result.label], [layer])
    edges = [0, *(edge for stretch in stretches for edge in stretch), len(text)]
    between = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    found = Verdict(labels=weigher.labels, probabilities=list(result.probabilities.values()), between=between)
    return Trace(short_name(name), text, result.label, [passage] if keys else [], verdict=found)
