"""Draw docs/performance.svg from the first table of docs/performance.md, so that each figure is written once."""

import re
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def main() -> None:
    table = PAGE.read_text("utf-8").split("\n|", 1)[1].split("\n\n")[0]
    rows = re.findall(r"^\| ([^|]+) \|[^|]+\| ([A-Za-z2]+)[^|]+\| \**([\d.]+)", table, re.MULTILINE)[::-1]
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "zhuyi", "font.size": 10}):
        figure = Figure(figsize=(8, 0.4 * len(rows) + 0.8), layout="constrained")
        axes = figure.subplots()
        bars = axes.barh(
            [f"{job} ({peer})" for job, peer, _ in rows], [float(row[2]) for row in rows], 0.6, color="#0072B2"
        )
        axes.bar_label(bars, [f"{ratio}×" for _, _, ratio in rows], padding=4)
        axes.axvline(1, color="#D55E00", linewidth=1.5)
        axes.set_xlabel("Speed over the fastest peer's, on two CPU cores")
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None})


if __name__ == "__main__":
    main()
