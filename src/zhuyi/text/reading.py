"""The one place where bytes become lines of text."""

import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from io import BufferedIOBase
from itertools import chain
from pathlib import Path

import webencodings

from zhuyi.errors import ZhuyiError

LONGEST_LINE = 1_000_000
_CHUNK_BYTES = 1 << 16
_MOST_EXPANSION, _HARMLESS_BYTES = 200, 32_000_000
# A word or two in another encoding can pass for UTF-8, but then it reads as a stray letter of two bytes.
_SURELY_UTF8 = re.compile("[\u0800-\ufffc]|[A-Za-z][\xc0-\xff]|[\xc0-\xff][a-z]")


def is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def open_bytes(path: Path) -> BufferedIOBase:
    return gzip.open(path) if is_packed(path) else path.open("rb")


def format_suffix(path: Path) -> str:
    """The ending that tells what a file holds: `.tsv` for both a.tsv and A.TSV.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def refuse_bomb(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(_HARMLESS_BYTES, _MOST_EXPANSION * packed):
        raise ZhuyiError(f"{name} unpacks to over {_MOST_EXPANSION} times its size, which is past the limit.")


def checked_texts(texts: str | Iterable[str], longest: int = LONGEST_LINE) -> Iterator[str]:
    """A text from Python, or each of several."""
    for text in [texts] if isinstance(texts, str) else texts:
        if not isinstance(text, str):
            raise TypeError(f"a text must be a string, not {type(text).__name__}")
        if len(text) > longest:
            raise ZhuyiError(f"A text is longer than the limit of {longest:,} characters.")
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise ZhuyiError(f"The text is not valid Unicode: {text[error.start]!a} at place {error.start}.") from None
        yield text


def file_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    with open_bytes(path) as stream:
        yield from chain.from_iterable(stream_lines(stream, str(path), encoding))


def read_text(path: Path, encoding: str | None = None) -> str:
    """A whole file, with its line ends as they are."""
    with open_bytes(path) as stream:
        return "".join(stream_text(stream, str(path), encoding))


def stream_bytes(stream: BufferedIOBase, name: str) -> Iterator[bytes]:
    try:
        while chunk := stream.read1(_CHUNK_BYTES):
            if isinstance(stream, gzip.GzipFile) and stream.myfileobj:
                refuse_bomb(name, stream.myfileobj.tell(), stream.tell())
            yield chunk
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ZhuyiError(f"{name} is not a whole gzip file: {error}") from None


def stream_text(stream: BufferedIOBase, name: str, encoding: str | None = None) -> Iterator[str]:
    """A byte order mark decides the encoding; without one it is UTF-8, or `encoding` for a file that is not.

    Nothing is guessed, because a wrong guess garbles text in silence.
    """
    if not webencodings.lookup(encoding or "utf-8"):
        raise ZhuyiError(f"Unknown encoding '{encoding}'. Try utf-8, utf-16, gb18030, big5 or windows-1252.")
    decoder, lines_read = None, 0
    for chunk in chain(stream_bytes(stream, name), [b""]):
        if decoder is None and not (chunk.isascii() and b"\0" not in chunk):
            # One option serves all of a command's files, of which some may be in UTF-8.
            start = chunk.decode(errors="replace").rstrip("\ufffd")
            is_utf8 = not encoding or (
                "\ufffd" not in start and len(start.encode()) + 3 > len(chunk) and _SURELY_UTF8.search(start)
            )
            decoder = webencodings.IncrementalDecoder("utf-8" if is_utf8 else encoding, errors="strict")
        try:
            text = decoder.decode(chunk, final=not chunk) if decoder else chunk.decode()
        except UnicodeDecodeError as error:
            line = lines_read + 1 + error.object.count(b"\n", 0, error.start)
            raise ZhuyiError(
                f"{name}, line {line}: not {error.encoding} text. "
                "Name its encoding with --encoding, such as gb18030, big5 or windows-1252."
            ) from None
        if "\0" in text:
            line = lines_read + 1 + text.count("\n", 0, text.index("\0"))
            raise ZhuyiError(f"{name}, line {line}: a NUL character. It is not text, or needs --encoding utf-16.")
        lines_read += text.count("\n")
        yield text


def stream_lines(stream: BufferedIOBase, name: str, encoding: str | None = None) -> Iterator[list[str]]:
    """Lines in groups, each as soon as it has arrived, so that a pipe is answered while it is open.

    Only LF and CRLF end a line.
    """
    unfinished, lines_read = "", 0
    for text in stream_text(stream, name, encoding):
        lines = (unfinished + text).split("\n")
        if len(lines[0]) > LONGEST_LINE:
            raise ZhuyiError(f"{name}, line {lines_read + 1}: longer than the limit of {LONGEST_LINE:,} characters.")
        unfinished = lines.pop()
        lines_read += len(lines)
        if lines:
            yield [line.removesuffix("\r") for line in lines]
    if unfinished:
        yield [unfinished.removesuffix("\r")]
