"""One attention map as a figure for a paper."""

import io
from pathlib import Path

from matplotlib import font_manager, rc_context
from matplotlib.figure import Figure
from torch import Tensor

from zhuyi.errors import ZhuyiError
from zhuyi.explaining.trace import Passage, Trace
from zhuyi.text.segments import is_unspaced

# A font for Chinese comes along, because many machines have none.
_FONTS = (Path(font_manager.findfont("DejaVu Sans")), Path(__file__).parent / "fonts" / "DroidSansFallback.ttf")
_TITLES = {"encoder": "Encoder self-attention", "decoder": "Decoder self-attention", "cross": "Cross-attention"}
_CELL_INCHES, _MOST_LABELS, _MOST_PASSAGES = 0.3, 64, 8


def render_figure(trace: Trace, file_format: str, head: int | None = None) -> bytes:
    """The first view of each passage, or one `head` of that layer. In SVG, letters are outlines."""
    if not trace.passages:
        raise ZhuyiError("No attention was needed for this text, so there is no map to draw. A page (.html) shows why.")
    if len(trace.passages) > _MOST_PASSAGES:
        raise ZhuyiError(f"A figure holds up to {_MOST_PASSAGES} sentences, and the text has {len(trace.passages)}.")
    for path in _FONTS:
        if not any(entry.fname == str(path) for entry in font_manager.fontManager.ttflist):
            font_manager.fontManager.addfont(path)
    families = [font_manager.get_font(path).family_name for path in _FONTS]
    maps = [_chosen_map(passage, head) for passage in trace.passages]
    heights = [_CELL_INCHES * min(len(rows), _MOST_LABELS) + 1.4 for _, rows, _, _ in maps]
    width = _CELL_INCHES * max(min(len(columns), _MOST_LABELS) for _, _, columns, _ in maps) + 2.4
    picture = io.BytesIO()
    with rc_context({"font.family": families, "font.size": 10, "text.parse_math": False, "svg.fonttype": "path"}):
        figure = Figure(figsize=(max(width, 3.8), sum(heights)), layout="constrained")
        panels = figure.subplots(len(maps), 1, squeeze=False, height_ratios=heights)[:, 0]
        for axes, (weights, rows, columns, title) in zip(panels, maps, strict=True):
            image = axes.imshow(weights.float().cpu().numpy(), cmap="Blues", vmin=0, interpolation="none")
            places, labels = _ticks(columns)
            # Chinese is read downward. Other labels are turned on their side.
            axes.set_xticks(places, ["\n".join(label) if is_unspaced(label) else label for label in labels])
            axes.set_yticks(*_ticks(rows))
            axes.tick_params(length=0, labeltop=True, labelbottom=False)
            for tick, label in zip(axes.get_xticklabels(), labels, strict=True):
                tick.set_rotation(0 if is_unspaced(label) or len(label) == 1 else 90)
            axes.set_xlabel(title, fontsize=9, labelpad=8)
            axes.spines[:].set_color("#bbbbbb")
            figure.colorbar(
                image, cax=axes.inset_axes((1.04, 0, 0.4 / min(len(columns), _MOST_LABELS), 1)), label="weight"
            )
        figure.savefig(picture, format=file_format, dpi=300, bbox_inches="tight")
    return picture.getvalue()


def _chosen_map(passage: Passage, head: int | None) -> tuple[Tensor, list[str], list[str], str]:
    layer, first_head = passage.first_view()
    head = first_head if head is None else head
    if head is not None and not 0 <= head < len(layer.weights):
        raise ZhuyiError(f"The heads are numbered from 0 to {len(layer.weights) - 1}; there is no head {head}.")
    queries, keys = passage.labels(layer)
    if layer.group == "units":
        return layer.weights[0], queries, keys, "The classifier's attention"
    title = f"{_TITLES[layer.group]}, layer {layer.number}, " + ("mean of heads" if head is None else f"head {head}")
    # By custom, a row of cross-attention is named for the token that it is about to write.
    rows = passage.following if layer.group == "cross" else queries
    return layer.weights.mean(0) if head is None else layer.weights[head], rows, keys, title


def _ticks(labels: list[str]) -> tuple[range, list[str]]:
    places = range(0, len(labels), -(-len(labels) // _MOST_LABELS))
    return places, ["".join(map(_drawable, labels[place])) for place in places]


def _drawable(character: str) -> str:
    """Its code is more use than an empty box."""
    has_glyph = any(font_manager.get_font(path).get_char_index(ord(character)) for path in _FONTS)
    return character if has_glyph else f"U+{ord(character):04X}"
