"""What zhuyi needs to know about a language: above all, whether it is Chinese."""

import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import islice

import opencc

# The code of each language, then the other names that a header or an option may give it.
_NAMES = """
zh zho chi cmn cn chinese mandarin 中文 汉语 漢語 简体中文 繁體中文
en eng english englisch anglais 英文 英语 英語
de deu ger german deutsch allemand 德文 德语 德語
fr fra fre french français französisch 法文 法语 法語
es spa spanish español 西班牙语
ja jpn japanese 日本語 日文 日语
ko kor korean 한국어 韩文 韩语
ru rus russian русский 俄文 俄语
pt por portuguese português 葡萄牙语
it ita italian italiano 意大利语
nl nld dutch nederlands
ar ara arabic 阿拉伯语
vi vie vietnamese 越南语
ro ron romanian
pl pol polish
tr tur turkish
uk ukr ukrainian
cs ces czech
sv swe swedish
fi fin finnish
hi hin hindi
th tha thai
"""
_CODES = {name: line.split()[0] for line in _NAMES.strip().splitlines() for name in line.split()}
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
"""For a character class of the `regex` module: the scripts of Chinese and Japanese, which have no spaces."""
_HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]")
_KANA = re.compile("[\u3041-\u30fa]")
_WORD_OR_HAN = re.compile(rf"{_HAN.pattern}|{_KANA.pattern}|[^\W\d\u3041-\u30fa\u3400-\u9fff]+")
_NARROW_FORMS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x3000: ord(" ")}
# Not part of an address or identifier, and not a capitalised name after another word.
_ENGLISH_WORD = re.compile(r"""(?:^[A-Z]|(?<![^\s"“(]))[a-z][a-z'’-]*(?=[.,;:!?"”)]*(?:\s|$))""", re.MULTILINE)
_SAMPLE_SIZE = 1000


@lru_cache
def base_language(code: str) -> str:
    """The language without its region or script: `zh` for zh-TW and for cmn_Hans, `de` for German."""
    base = re.split("[-_]", code.strip().lower())[0]
    return _CODES.get(base, base)


def language_named(word: str) -> str | None:
    """The code of a well-known language, if `word` is one of its names."""
    return _CODES.get(word.lower())


def unspaced_language(texts: Sequence[str]) -> str | None:
    """`zh` or `ja` if the script shows that the texts are mainly in one of them, or else None."""
    sample = " ".join(text[:200] for text in texts[:: max(1, len(texts) // _SAMPLE_SIZE)])
    units = len(_WORD_OR_HAN.findall(sample))
    if len(_KANA.findall(sample)) > 0.2 * units:
        return "ja"
    return "zh" if len(_HAN.findall(sample)) > 0.4 * units else None


def detect_chinese_or_english(texts: Iterable[str]) -> str | None:
    """Return the language that the first texts are mainly in: zh, en, or None if they have neither script.

    Chinese quotes English terms far more often than the reverse, so a close count means Chinese.
    """
    sample = "\n".join(text[:2000] for text in islice(filter(str.strip, texts), _SAMPLE_SIZE))
    if han_count := len(_HAN.findall(sample)):
        return "en" if len(_ENGLISH_WORD.findall(sample)) > 1.5 * han_count else "zh"
    return "en" if re.search("[A-Za-z]", sample) else None


def has_han(text: str) -> bool:
    return bool(_HAN.search(text))


def fold_chinese(text: str) -> str:
    """Spell Chinese one way: simplified characters, and half-width letters, digits and marks."""
    return fold_width(load_opencc("t2s").convert(text))


def fold_width(text: str) -> str:
    return text.translate(_NARROW_FORMS)


@cache
def load_opencc(configuration: str) -> opencc.OpenCC:
    return opencc.OpenCC(configuration)
