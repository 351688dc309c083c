"""The options that several commands share. Their flags and help come from `zhuyi.models.config`."""

import gzip
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from io import BufferedIOBase
from pathlib import Path
from typing import Annotated, Any, BinaryIO, cast

from cyclopts import Parameter

from zhuyi.errors import ZhuyiError
from zhuyi.files import atomic_writer
from zhuyi.models.config import LoadOptions, ReadOptions, SearchOptions, SteeringOptions
from zhuyi.text.reading import is_packed, open_bytes, stream_lines

Model = Annotated[
    str | None,
    Parameter(
        alias="-m", help="A directory, a Hugging Face id, best, or a bundled model (zh-en, en-zh). See: zhuyi models"
    ),
]
Revision = Annotated[str | None, Parameter(help="A branch, tag or commit of the model's Hugging Face repository.")]
Json = Annotated[bool, Parameter(name="--json", negative="")]
Input = Annotated[Path | None, Parameter(alias="-i", allow_leading_hyphen=True)]
Output = Annotated[Path, Parameter(alias="-o")]
OptionalOutput = Annotated[Path | None, Parameter(alias="-o", allow_leading_hyphen=True)]
Encoding = Annotated[str | None, Parameter(help="Of the files that are not UTF-8 or UTF-16, such as gb18030 or big5.")]
Lexicon = Annotated[
    list[str] | None,
    Parameter(
        negative="", help="A file of words with scores or labels, or LABEL=FILE for a list of words. May be repeated."
    ),
]
Reading = Annotated[ReadOptions | None, Parameter(name="*", group="Data")]
Steering = Annotated[SteeringOptions | None, Parameter(name="*", group="Steering")]
Searching = Annotated[SearchOptions | None, Parameter(name="*", group="Search")]
Loading = Annotated[LoadOptions | None, Parameter(name="*", group="Hardware")]


def keywords(*groups: Any) -> dict[str, Any]:
    """The options of these groups that were given."""
    return {name: value for group in groups if group for name, value in group.model_dump(exclude_defaults=True).items()}


def file_or_none(path: Path | None) -> Path | None:
    return None if path == Path("-") else path


def check_output_path(output: Path | None, steering: SteeringOptions | None, lexicons: list[str] | None = None) -> None:
    """Raise if `output` is the glossary, the memory or a lexicon. Only the input file may be replaced by its result."""
    inputs = list(keywords(steering).items())
    inputs += [("lexicon", Path(name)) for value in lexicons or () for name in (value, value.partition("=")[2])]
    for option, path in inputs:
        if output and output.is_file() and path.is_file() and output.samefile(path):
            raise ZhuyiError(f"--output {output} is also the --{option} file, and would overwrite it.")


@contextmanager
def writing(path: Path | None) -> Iterator[BinaryIO]:
    """Enter this first: Windows cannot replace an input that is still open."""
    if (file := file_or_none(path)) is None:
        yield sys.stdout.buffer
        return
    with atomic_writer(file) as stream, gzip.open(stream, "wb") if is_packed(file) else nullcontext(stream) as writer:
        yield cast(BinaryIO, writer)


@contextmanager
def reading_lines(text: tuple[str, ...], path: Path | None, encoding: str | None) -> Iterator[Iterator[list[str]]]:
    """The arguments, the file or standard input, in groups of lines as they arrive."""
    if text and path:
        raise ZhuyiError("Give either TEXT or --input, not both.")
    file = file_or_none(path)
    with open_bytes(file) if file else nullcontext(cast(BufferedIOBase, sys.stdin.buffer)) as stream:
        yield iter([list(text)]) if text else stream_lines(stream, str(file or "standard input"), encoding)
