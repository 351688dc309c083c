"""Matching the language that a user names to one of the codes that a model has."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from babel.core import Locale, get_global

from zhuyi.errors import MissingLanguageError, ZhuyiError
from zhuyi.text.languages import base_language

# Codes that models use and CLDR's aliases lack: OPUS's own, M2M100's own, and the member that represents a
# macrolanguage in NLLB or OPUS-MT.
_ALIASES = {"pob": "pt_BR", "ns": "nso", "pbt": "ps", "quy": "qu", "fuv": "ff", "zlm": "ms", "繁體中文": "zh_Hant"}
# Written Norwegian means Bokmål unless it is marked, but the two codes keep their own names and locales.
_EQUIVALENT_LANGUAGES = {"no": "nb"}


class LanguageTag(NamedTuple):
    """Lower-case subtags. `script` and `region` are empty where the code does not state them."""

    language: str
    script: str
    region: str

    @property
    def likely_script(self) -> str:
        """The stated script, or the usual one of the language in its region: hant for zh-TW."""
        likely_subtags = get_global("likely_subtags")
        locale = likely_subtags.get(f"{self.language}_{self.region.upper()}") or likely_subtags.get(self.language, "_")
        return self.script or _split_subtags(locale)[1]


@lru_cache(maxsize=2048)
def parse_language_tag(code: str) -> LanguageTag:
    """Normalise a code or a name: zho_Hant is (zh, hant, ""), and pob is (pt, "", br)."""
    first_subtag, *subtags = _split_subtags(code)
    base = base_language(code)
    alias = _ALIASES.get(first_subtag) or get_global("language_aliases").get(base, base)
    language, *implied_subtags = _split_subtags(alias)
    subtags += implied_subtags
    script = next((subtag for subtag in subtags if len(subtag) == 4), "")
    region = next((subtag for subtag in subtags if len(subtag) != 4), "")
    return LanguageTag(base_language(language), script, region)


def short_code(code: str) -> str:
    """The usual code of a language: `zh` for zho_Hans and for Chinese, `sw` for swh."""
    return parse_language_tag(code).language


def english_name(code: str) -> str:
    return str(Locale("en").languages.get(short_code(code), code))


def get_display_name(code: str) -> str:
    """`english_name`, with the script if `code` states one that has a name of its own: Traditional Chinese."""
    tag = parse_language_tag(code)
    return str(Locale("en").languages.get(f"{tag.language}_{tag.script.title()}") or english_name(code))


def is_same_language(first_code: str, second_code: str) -> bool:
    """Compare two codes, ignoring script and region."""
    languages = (short_code(code) for code in (first_code, second_code))
    return len({_EQUIVALENT_LANGUAGES.get(language, language) for language in languages}) == 1


def match_language(requested: str, codes: Collection[str]) -> str | None:
    """Return the code that equals `requested`, or else the closest of its language: zho_Hant for zh-TW."""
    requested_subtags = _split_subtags(requested)
    requested_tag = parse_language_tag(requested)

    def rank_code(code: str) -> tuple[bool, ...]:
        subtags = _split_subtags(code)
        tag = parse_language_tag(code)
        return (
            subtags == requested_subtags,
            tag.likely_script == requested_tag.likely_script,
            tag.region == requested_tag.region,
            not tag.region,
            bool(tag.script),  # OPUS-MT's plain cmn mixes both scripts.
            tag.language == requested_tag.language,
            subtags[0].startswith(requested_subtags[0]),  # CLDR merges some languages, such as twi into ak.
        )

    return max((code for code in codes if is_same_language(code, requested)), key=rank_code, default=None)


def require_language(option: str, requested: str | None, codes: Collection[str]) -> str:
    """`match_language`, with an error that lists the codes. `option` is "source" or "target"."""
    if requested and (code := match_language(requested, codes)):
        return code
    supported = f"It supports: {', '.join(sorted(codes))}."
    if not requested:
        raise MissingLanguageError(f"This model needs --{option}. {supported}")
    raise ZhuyiError(f"This model has no {option} language '{requested}'. {supported}")


def _split_subtags(code: str) -> list[str]:
    return re.split("[-_]", code.strip().lower())
