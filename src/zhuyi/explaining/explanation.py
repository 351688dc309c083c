"""What `explain` returns: shown by a notebook, or saved as a page or a figure."""

import os
from dataclasses import dataclass
from pathlib import Path

from zhuyi.errors import ZhuyiError
from zhuyi.explaining.page import in_frame, render_page, require_language
from zhuyi.explaining.payload import Payload
from zhuyi.explaining.trace import Trace
from zhuyi.files import write_atomically

_FORMATS = ("html", "svg", "png", "pdf")


def output_format(path: Path) -> str:
    if (suffix := path.suffix.lower()[1:]) not in _FORMATS:
        raise ZhuyiError(
            f"The name of the output must end in {', '.join(f'.{each}' for each in _FORMATS)}; not {path}."
        )
    return suffix


@dataclass(frozen=True, repr=False)
class Explanation:
    trace: Trace
    """Every recorded number, as PyTorch tensors."""
    lang: str = "en"

    def __post_init__(self) -> None:
        require_language(self.lang)

    def __repr__(self) -> str:
        return f"<Explanation of {self.trace.model} on {self.trace.text[:40]!r}>"

    def html(self) -> str:
        payload = Payload()
        return render_page(
            f"{self.trace.text[:60]} · zhuyi", self.lang, "", "explainer.js", payload.trace(self.trace), payload
        )

    def save(self, path: str | os.PathLike[str], *, head: int | None = None) -> None:
        """Write a page (.html), or a figure (.svg, .png, .pdf) of one `head` or of the first view."""
        if (file_format := output_format(Path(path))) == "html":
            if head is not None:
                raise ZhuyiError("A head is chosen for figures only. A page holds every head.")
            content = self.html().encode()
        else:
            from zhuyi.explaining.figure import render_figure

            content = render_figure(self.trace, file_format, head)
        write_atomically(Path(path), content)

    def _repr_html_(self) -> str:
        return in_frame(self.html(), "zhuyi")
