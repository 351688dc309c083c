"""The schema of every setting. Flags, Python keywords and saved files are all checked by it."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, ValidationError, model_validator

from zhuyi.errors import ZhuyiError

FORMAT_VERSION = 1
LONGEST_SENTENCE = 1024
_WIDEST_BEAM = 64

Width = Annotated[int, Field(ge=2, le=8192)]
Layers = Annotated[int, Field(ge=1, le=64)]
Heads = Annotated[int, Field(ge=1, le=128)]
FeedForward = Annotated[int, Field(ge=1, le=65536)]
VocabSize = Annotated[int, Field(ge=5, le=1_000_000)]
Length = Annotated[int, Field(ge=4, le=LONGEST_SENTENCE)]
Share = Annotated[float, Field(ge=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]
LengthPenalty = Annotated[float, Field(ge=0, le=4)]
Count = Annotated[int, Field(ge=1)]
PositionScheme = Literal["sinusoidal", "learned", "rotary", "relative", "none", "custom"]
RecurrentAttention = Literal["scaled", "dot", "additive", "none"]


class Schema(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, use_attribute_docstrings=True
    )


def parse[AnySchema: Schema](
    schema: type[AnySchema], settings: Mapping[str, Any] | bytes, origin: str = ""
) -> AnySchema:
    """Check keywords or JSON against `schema`, and name each bad setting in the error."""
    try:
        return schema.model_validate_json(settings) if isinstance(settings, bytes) else schema.model_validate(settings)
    except ValidationError as error:
        raise ZhuyiError(f"{origin}: {describe(error)}" if origin else describe(error)) from None


def describe(error: ValidationError) -> str:
    problems = []
    for problem in error.errors():
        cause = "unknown setting" if problem["type"] == "extra_forbidden" else problem["msg"]
        name = ".".join(map(str, problem["loc"]))
        problems.append((f"{name}: " if name else "") + cause.removeprefix("Value error, "))
    return "; ".join(problems)


class _NetworkConfig(Schema):
    vocab_size: VocabSize
    target_vocab_size: VocabSize
    """The decoder writes only this many pieces, the first of the vocabulary."""
    width: Width
    dropout: Share = 0.0
    max_length: Length = 256
    """The most pieces in a source or a target, its end mark included."""

    @model_validator(mode="after")
    def _target_pieces_exist(self) -> Self:
        if self.target_vocab_size > self.vocab_size:
            raise ValueError("target_vocab_size is larger than vocab_size")
        return self

    @property
    def has_custom_parts(self) -> bool:
        return getattr(self, "positions", None) == "custom"


class TransformerConfig(_NetworkConfig):
    arch: Literal["transformer"] = "transformer"
    encoder_layers: Layers
    decoder_layers: Layers
    heads: Heads
    feed_forward: FeedForward
    positions: PositionScheme = "sinusoidal"
    position_base: Positive = 10000

    # The ways in which pretrained families differ.
    interleaved_sinusoids: bool = True
    first_position: Annotated[int, Field(ge=0, le=16)] = 0
    relative_buckets: Annotated[int, Field(ge=4, le=1024)] = 32
    relative_distance: Annotated[int, Field(ge=4, le=65536)] = 128
    head_width: Width | None = None
    score: Literal["scaled", "dot"] = "scaled"
    norm: Literal["layer", "rms"] = "layer"
    norm_first: bool = True
    norm_epsilon: Positive = 1e-5
    activation: Literal["relu", "gelu", "gelu_tanh", "silu"] = "relu"
    gated: bool = False
    bias: bool = False
    scale_embedding: bool = True
    scale_output: bool = False
    tied_output: bool = True
    output_bias: bool = False

    @property
    def width_per_head(self) -> int:
        return self.head_width or self.width // self.heads

    @property
    def score_scale(self) -> float:
        return self.width_per_head**-0.5 if self.score == "scaled" else 1.0

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        if self.head_width is None and self.width % self.heads:
            raise ValueError(f"a width of {self.width} does not divide into {self.heads} heads")
        if self.positions == "rotary" and self.width // self.heads % 2:
            raise ValueError("rotary positions need an even width per head")
        return self


class RecurrentConfig(_NetworkConfig):
    arch: Literal["rnn"] = "rnn"
    embedding_width: Width
    attention: RecurrentAttention = "scaled"
    plain: bool = False
    bidirectional: bool = True

    @model_validator(mode="after")
    def _directions_fit(self) -> Self:
        if self.bidirectional and self.width % 2:
            raise ValueError("the width must be even: each direction of the encoder has half")
        return self


NetworkConfig = TransformerConfig | RecurrentConfig


class ModelConfig(Schema):
    """A model folder's config.json."""

    format_version: Literal[1] = 1
    family: Literal["marian", "t5", "m2m_100"] | None = None
    """The pretrained family whose tokenizer the model has, if it was not trained from scratch."""
    source: str | None = None
    target: str | None = None
    copies_spans: bool = True
    """False for a task whose targets do not keep the source's numbers and placeholders."""
    fold_chinese: bool = False
    """Whether sources are respelled in simplified characters before they are split into pieces."""
    length_ratio: Annotated[float, Field(gt=0, le=LONGEST_SENTENCE)] = 1.0
    """Target pieces per source piece in the training data."""
    length_penalty: LengthPenalty = 1.0
    """What the search uses unless it is given another."""
    longest_source: Annotated[int, Field(ge=1, le=LONGEST_SENTENCE)]
    """The most pieces that the model has learned to read at once. Longer sentences are split."""
    network: Annotated[NetworkConfig, Field(discriminator="arch")]


class ClassifierConfig(Schema):
    """A classifier's config.json."""

    format_version: Literal[1] = 1
    arch: Literal["classifier"] = "classifier"
    labels: Annotated[list[str], Field(min_length=2, max_length=1000)]
    """The most frequent first."""
    features: Annotated[int, Field(ge=1, le=20_000_000)]
    width: Width
    dropout: Share = 0.0
    encoder: dict[str, Any] | None = None
    """The config of a Hugging Face encoder that gives token vectors."""


class ReadOptions(Schema):
    """How to read DATA."""

    source: str | None = None
    """Language of the source side, such as zh. Picks the column of that name, if there is one."""
    target: str | None = None
    """Language of the target side, such as en. Picks the column of that name, if there is one."""
    columns: str | None = None
    """The source and target columns, or text and label, by name or by number from 1, such as 2,1."""
    encoding: str | None = None
    """Of the files that are not UTF-8 or UTF-16, such as gb18030 or big5."""


class SteeringOptions(Schema):
    """Files that a person edits to change what a translator writes."""

    glossary: Path | None = None
    """Terms to use as they are written: TSV, CSV, xlsx or TBX."""
    memory: Path | None = None
    """Past translations to reuse and to follow: TSV, CSV, TMX or PO."""


class SearchOptions(Schema):
    """How to look for the best translation."""

    beam: Annotated[int, Field(ge=1, le=_WIDEST_BEAM)] = 5
    """Translations kept alive at each step. 1 is greedy search."""
    length_penalty: LengthPenalty | None = None
    """A score is log-probability / length ^ this. Higher favours longer translations. Most models have 1."""
    protect: bool = True
    """See that numbers, addresses, placeholders, emoji and rare letters come through, and no loop."""

    def for_best(self, n: int) -> SearchOptions:
        """These options with a beam wide enough to give `n` translations."""
        if not 1 <= n <= _WIDEST_BEAM:
            raise ZhuyiError(f"The number of translations must be from 1 to {_WIDEST_BEAM}, not {n}.")
        return self.model_copy(update={"beam": max(self.beam, n)})


class LoadOptions(Schema):
    """Where and how to run a model."""

    device: str = "auto"
    """auto, cpu, cuda, cuda:N or mps."""
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """auto is the fast way: smaller weights, and hopeless beams given up. float32 is exact."""


class TrainOptions(Schema):
    """What a user may choose for a training run. What is left as None is derived."""

    arch: Literal["transformer", "rnn", "classifier"] | None = None
    """The kind of network (transformer)."""
    init: str | None = None
    """A translator to fine-tune, or an encoder for a classifier: a folder, a bundled model or a Hugging Face id."""
    lexicon: SkipValidation[list[str] | None] = None  # From Python, mappings too.
    """Classifier: a file of words with scores or labels, or LABEL=FILE for a list of words. May be repeated."""
    epochs: Positive | None = None
    """Passes over the data."""
    minutes: Positive | None = None
    """A time budget, turned into a number of steps at the start."""
    steps: Count | None = None
    """Updates of the weights."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 1
    """Decides the first weights, the dev set, the order of the data and the dropout."""
    vocab_size: VocabSize | None = None
    """Most subword pieces, for both languages together."""
    width: Width | None = None
    """Numbers in the state of each position."""
    layers: Layers | None = None
    """Transformer: layers of the encoder, and of the decoder."""
    decoder_layers: Layers | None = None
    """Transformer: layers of the decoder, if not the same."""
    heads: Heads | None = None
    """Transformer: heads of each attention."""
    feed_forward: FeedForward | None = None
    """Transformer: inner width of the feed-forward layers."""
    positions: PositionScheme | None = None
    """Transformer: how order is encoded (sinusoidal). custom is for Python only."""
    position_base: Positive | None = None
    """Transformer: base of sinusoidal and rotary positions (10000)."""
    embedding_width: Width | None = None
    """RNN: numbers in the vector of each piece."""
    attention: RecurrentAttention | None = None
    """RNN: the score function, or none for the baseline without attention (scaled)."""
    plain: bool | None = None
    """RNN: feed the attention result to the next step only, not to this step's prediction."""
    bidirectional: bool | None = None
    """RNN: read the source in both directions (yes)."""
    max_length: Length = 256
    """Pairs with more pieces than this on either side are left out."""
    fold_chinese: bool | None = None
    """Read traditional characters as simplified (yes, from Chinese into another language)."""
    dropout: Share | None = None
    """Share of numbers zeroed at random, against learning by rote."""
    piece_dropout: Share = 0.0
    """Share of the sources' pieces that are split in two, anew each epoch. It pays in long runs."""
    word_dropout: Share = 0.0
    """Share of the decoder's input pieces that are hidden from it. It pays in long runs."""
    consistency: Annotated[float, Field(ge=0, le=20)] = 0.0
    """Weight of R-Drop: each batch is run twice, and the two are made to agree. It pays in the longest runs."""
    label_smoothing: Share | None = None
    """Share of each target's probability spread over all pieces (0.1; 0 with --init)."""
    learning_rate: Positive | None = None
    """The rate after warm-up; it then falls to zero. For imported models it is relative to each weight's size."""
    weight_decay: Annotated[float, Field(ge=0)] | None = None
    """Pull of the weights toward zero (none with --init)."""
    batch_tokens: Annotated[int, Field(ge=16, le=2**20)] | None = None
    """Pieces on each side of a batch."""
    precision: Literal["auto", "float32", "bfloat16", "int8"] = "auto"
    """Number format of the matrix products. auto is the fastest that suits the model and the hardware."""
    device: str = "auto"
    """auto, cpu, cuda, cuda:N or mps."""
    checkpoint_every: Count | None = None
    """Steps between checkpoints, besides one at each dev score and one a minute."""
    overwrite: bool = False
    """Replace a model, or another unfinished run, in the output folder."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(length is not None for length in (self.epochs, self.minutes, self.steps)) > 1:
            raise ValueError("give only one of epochs, minutes and steps")
        if self.arch == "classifier":
            if unused := self.model_dump(include=_FOR_TRANSLATORS, exclude_defaults=True):
                raise ValueError(f"{', '.join(unused)}: for translators only")
        elif self.init and (fixed := self._given(*_FIXED_BY_INIT, *chain(*_ARCHITECTURE_OPTIONS.values()))):
            raise ValueError(f"{', '.join(fixed)}: the init model decides this")
        for arch, names in _ARCHITECTURE_OPTIONS.items():
            if arch != (self.arch or "transformer") and (given := self._given(*names)):
                raise ValueError(f"{', '.join(given)}: for arch '{arch}' only")
        return self

    def architecture_options(self) -> dict[str, Any]:
        """The settings given for the chosen kind of network."""
        return self._given("width", *_ARCHITECTURE_OPTIONS[self.arch or "transformer"])

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self, name)) is not None}


_FIXED_BY_INIT = ("arch", "vocab_size", "width", "fold_chinese")
_ARCHITECTURE_OPTIONS = {
    "transformer": ("layers", "decoder_layers", "heads", "feed_forward", "positions", "position_base"),
    "rnn": ("embedding_width", "attention", "plain", "bidirectional"),
    "classifier": ("lexicon",),
}
_FOR_TRANSLATORS = {"vocab_size", "max_length", "fold_chinese", "piece_dropout", "word_dropout", "consistency"}
