"""Every name that `import zhuyi` offers."""

from zhuyi.api import explain, load, train
from zhuyi.attention.layers import Attention, CrossAttention, MultiHeadAttention, SelfAttention, causal_mask
from zhuyi.attention.operation import AdditiveScore, attend, attention_scores, attention_weights
from zhuyi.attention.positions import (
    LearnedPositions,
    Positions,
    RelativePositions,
    RotaryPositions,
    SinusoidalPositions,
    sinusoidal_positions,
)
from zhuyi.attention.recording import Record, record
from zhuyi.catalog import KnownModel, list_models
from zhuyi.classifier import Classifier
from zhuyi.classifying.verdicts import Classification
from zhuyi.errors import ZhuyiError
from zhuyi.explaining.explanation import Explanation
from zhuyi.memory.glossary import Glossary
from zhuyi.memory.store import Memory
from zhuyi.translating.results import Entry, Translation
from zhuyi.translator import Translator

__all__ = [
    "AdditiveScore",
    "Attention",
    "Classification",
    "Classifier",
    "CrossAttention",
    "Entry",
    "Explanation",
    "Glossary",
    "KnownModel",
    "LearnedPositions",
    "Memory",
    "MultiHeadAttention",
    "Positions",
    "Record",
    "RelativePositions",
    "RotaryPositions",
    "SelfAttention",
    "SinusoidalPositions",
    "Translation",
    "Translator",
    "ZhuyiError",
    "attend",
    "attention_scores",
    "attention_weights",
    "causal_mask",
    "explain",
    "list_models",
    "load",
    "record",
    "sinusoidal_positions",
    "train",
]
