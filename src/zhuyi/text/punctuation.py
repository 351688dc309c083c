"""Chinese punctuation and spacing, as GB/T 15834 has them: full-width marks, with no spaces around them."""

import regex

_HAN = r"\p{Han}"
_FULL_WIDTH_MARKS = "，。！？：；、（）《》【】「」『』"
_CLOSING = rf"[{_HAN}”’）》】」』]"
_TO_FULL_WIDTH = str.maketrans(",.!?:;", "，。！？：；")

_HAS_HAN = regex.compile(_HAN)
_QUOTED = regex.compile(r'"([^"]*)"')
_PARENTHESIZED = regex.compile(rf"(?<![A-Za-z0-9_%])\(([^()]*)\)|\(([^()]*{_HAN}[^()]*)\)")
# A mark between two Latin letters or digits belongs to a number, a time or code, and so does the dot of `.txt`.
_PROSE_MARK = regex.compile(
    rf"""
    (?<={_CLOSING}[ ]*) (?: [,!?;]+ | :(?![-)(]) | \.(?![[.\w]--{_HAN}]) )
    | [,!?;:]+ (?=[ ]*[{_HAN}“‘（《])
    | (?<=[\w%]) (?: [!?]+ | \. ) (?=[”’）]*\Z)
    """,
    regex.VERBOSE | regex.V1,
)
_ELLIPSIS = regex.compile(rf"(?<={_HAN})\.{{3,6}}")
_SPURIOUS_SPACE = regex.compile(
    rf"(?<=[{_FULL_WIDTH_MARKS}“”]) +| +(?=[{_FULL_WIDTH_MARKS}“”])|(?<=[{_HAN}…—]) +(?=[{_HAN}…—])"
)


def normalize_chinese_punctuation(sentence: str) -> str:
    """Return `sentence` with full-width punctuation and without spaces between Chinese characters.

    A sentence with no Chinese character is returned unchanged.
    """
    if not _HAS_HAN.search(sentence):
        return sentence
    if sentence.count('"') % 2 == 0:
        sentence = _QUOTED.sub(r"“\1”", sentence)
    sentence = _PARENTHESIZED.sub(r"（\1\2）", sentence)
    sentence = _ELLIPSIS.sub("……", sentence)
    sentence = _PROSE_MARK.sub(lambda match: match[0].translate(_TO_FULL_WIDTH), sentence)
    return _SPURIOUS_SPACE.sub("", sentence)
