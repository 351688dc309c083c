"""The known translation models, and the resolution of a model name. This module does not import PyTorch."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from zhuyi.errors import ZhuyiError
from zhuyi.models.layout import CONFIG, read_json
from zhuyi.pretrained.names import full_id, is_hub_name, split_revision
from zhuyi.text.language_codes import is_same_language, match_language, short_code
from zhuyi.text.model_languages import M2M100_LANGUAGES, MADLAD_LANGUAGES, NLLB_LANGUAGES

log = logging.getLogger(__name__)

DEFAULT_MODEL = "zh-en"
DEFAULT_MODELS = (DEFAULT_MODEL, "en-zh")
BEST_MODEL = "best"

_BUNDLED_DIRECTORY = Path(__file__).parent / "bundled"
_BUNDLED_LICENSE = "CC-BY-SA-4.0"
_BUNDLED_LICENSE_OVERRIDES = {"zh-en-rnn": "CC-BY-2.0-FR"}
_PERMISSIVE_LICENSES = {"Apache-2.0", "CC-BY-4.0", "MIT"}


@dataclass(frozen=True)
class KnownModel:
    name: str
    """The value for `-m` and `zhuyi.load`."""
    size_bytes: int
    """Of a downloadable model's weights, or of a bundled model's files."""
    license: str
    sources: Sequence[str] = field(repr=False)
    targets: Sequence[str] = field(repr=False)
    flores_bleu: Mapping[tuple[str, str], float] = field(default_factory=dict)
    """Published scores by (source, target)."""
    is_bundled: bool = False

    @property
    def is_downloaded(self) -> bool:
        from zhuyi.pretrained.hub import find_cached_translator

        return self.is_bundled or find_cached_translator(self.name) is not None

    def supports_pair(self, source: str | None, target: str | None) -> bool:
        """A language that is None matches any."""
        return all(
            not language or match_language(language, codes)
            for language, codes in ((source, self.sources), (target, self.targets))
        )

    def select_scores(self, source: str | None, target: str | None) -> dict[tuple[str, str], float]:
        """Return the entries of `flores_bleu` for a pair. A language that is None matches any."""
        return {
            (scored_source, scored_target): bleu
            for (scored_source, scored_target), bleu in self.flores_bleu.items()
            if is_same_language(source or scored_source, scored_source)
            and is_same_language(target or scored_target, scored_target)
        }


_ZH_EN = ("zh", "en")
_EN_ZH = ("en", "zh")
_T5_TARGETS = ("de", "fr", "ro")
# Where no score is published for a pair, `best` takes the first with a permissive licence.
_OPEN_MODELS = (
    KnownModel("Helsinki-NLP/opus-mt-zh-en", 312_087_009, "CC-BY-4.0", ["zh"], ["en"], {_ZH_EN: 23.5}),
    KnownModel("Helsinki-NLP/opus-mt-en-zh", 312_087_009, "Apache-2.0", ["en"], ["zh"], {_EN_ZH: 32.2}),
    KnownModel(
        "facebook/nllb-200-distilled-600M",
        2_460_457_927,
        "CC-BY-NC-4.0",
        NLLB_LANGUAGES,
        NLLB_LANGUAGES,
        {_ZH_EN: 24.0, _EN_ZH: 30.2},
    ),
    KnownModel(
        "facebook/m2m100_418M", 1_935_796_948, "MIT", M2M100_LANGUAGES, M2M100_LANGUAGES, {_ZH_EN: 20.6, _EN_ZH: 28.0}
    ),
    KnownModel("google/madlad400-3b-mt", 11_761_587_872, "Apache-2.0", MADLAD_LANGUAGES, MADLAD_LANGUAGES),
    KnownModel("google-t5/t5-base", 891_646_390, "Apache-2.0", ["en"], _T5_TARGETS),
    KnownModel("google-t5/t5-small", 242_043_056, "Apache-2.0", ["en"], _T5_TARGETS),
)


def find_bundled_models() -> dict[str, Path]:
    """Return the directory of each bundled model, by name."""
    return {path.parent.name: path.parent for path in sorted(_BUNDLED_DIRECTORY.glob(f"*/{CONFIG}"))}


def list_models(*, source: str | None = None, target: str | None = None) -> list[KnownModel]:
    """Return the bundled and the known open models that translate from `source` into `target`. Makes no request."""
    models = [*map(_describe_bundled_model, find_bundled_models().values()), *_OPEN_MODELS]
    return [model for model in models if model.supports_pair(source, target)]


def complete_pair(source: str | None, target: str | None) -> tuple[str | None, str | None]:
    """Default to Chinese to English. If only one of those two is given, the other is the missing side."""

    def get_counterpart(language: str) -> str | None:
        return next((other for own, other in (_ZH_EN, _EN_ZH) if is_same_language(language, own)), None)

    if source:
        return source, target or get_counterpart(source)
    return (get_counterpart(target), target) if target else _ZH_EN


def select_bundled_model(source: str | None, target: str | None) -> str:
    """Return the name of the bundled Transformer for a pair, of which either language may be None."""
    name = "-".join(short_code(language or "") for language in complete_pair(source, target))
    if name not in DEFAULT_MODELS:
        options = " ".join(f"--{side} {code}" for side, code in (("source", source), ("target", target)) if code)
        raise ZhuyiError(
            f"The bundled models translate between zh and en only. Name another with -m; see: zhuyi models {options}"
        )
    return name


def find_best_model(source: str | None, target: str | None) -> KnownModel | None:
    """Return the permissively licensed open model with the highest published score for a complete pair."""
    if not (source and target):
        return None
    candidates = [
        model for model in _OPEN_MODELS if model.license in _PERMISSIVE_LICENSES and model.supports_pair(source, target)
    ]
    return max(candidates, key=lambda model: max(model.select_scores(source, target).values(), default=0), default=None)


def format_size(size_bytes: int) -> str:
    if size_bytes >= 1e9:
        return f"{size_bytes / 1e9:.1f} GB"
    return f"{size_bytes / 1e6:.{0 if size_bytes >= 1e8 else 1}f} MB"


def resolve_model_name(
    model: str | os.PathLike[str] | None,
    *,
    source: str | None = None,
    target: str | None = None,
    revision: str | None = None,
) -> str | os.PathLike[str]:
    """Return a directory, a bundled model's name or a Hub name with its revision. Every command resolves `-m` here."""
    if model is None:
        model = select_bundled_model(source, target)
    # A user's own model directory named "best" takes precedence.
    elif model == BEST_MODEL and not Path(BEST_MODEL, CONFIG).exists():
        return _resolve_best_model(source, target, revision)
    return _append_revision(model, revision)


def _resolve_best_model(source: str | None, target: str | None, revision: str | None) -> str | os.PathLike[str]:
    from zhuyi.pretrained.hub import find_cached_translator

    source, target = complete_pair(source, target)
    if not (source and target):
        raise ZhuyiError(f"The model 'best' needs --{'target' if source else 'source'} as well.")
    if (model := find_best_model(source, target)) is None:
        raise ZhuyiError(
            f"No known model with a permissive licence translates '{source}' into '{target}'. "
            f"See: zhuyi models --source {source} --target {target}"
        )
    hub_name = _append_revision(model.name, revision)
    if find_cached_translator(os.fspath(hub_name)) is None:
        # A warning reaches standard error from Python too, with no logging configured.
        log.warning(
            f"The best model from {source} into {target} is {model.name} ({format_size(model.size_bytes)}, "
            f"licence {model.license}). It will be downloaded now."
        )
    return hub_name


def _append_revision(model: str | os.PathLike[str], revision: str | None) -> str | os.PathLike[str]:
    if revision is None:
        return model
    if not (isinstance(model, str) and is_hub_name(model)):
        raise ZhuyiError(f"--revision applies only to a Hugging Face id, and '{model}' is not one.")
    if not revision or split_revision(model)[1]:
        raise ZhuyiError(f"Give exactly one non-empty revision, not '{model}' with --revision '{revision}'.")
    return f"{full_id(model)}@{revision}"


def _describe_bundled_model(model_directory: Path) -> KnownModel:
    config = read_json(model_directory / CONFIG)
    return KnownModel(
        model_directory.name,
        sum(path.stat().st_size for path in model_directory.rglob("*") if path.is_file()),
        _BUNDLED_LICENSE_OVERRIDES.get(model_directory.name, _BUNDLED_LICENSE),
        [str(config["source"])],
        [str(config["target"])],
        is_bundled=True,
    )
