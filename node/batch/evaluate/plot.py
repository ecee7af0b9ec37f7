"""Draws FROC curves."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from node.batch.evaluate.figures import FALSE_MARK_RATES
from node.batch.evaluate.summary import Summary
from node.terminal.text import printable


def plot_froc(curves: Iterable[tuple[str, Summary]], title: str, path: Path) -> None:
    """Each curve with its 95 % intervals, and a dot at the operating point."""
    figure = Figure(figsize=(7, 4.5), dpi=130, layout="constrained")
    axes = figure.subplots()
    widest = FALSE_MARK_RATES[-1]
    lines, names = [], []
    for name, summary in curves:
        if not summary.froc:
            continue
        rates, shares = np.array([corner[:2] for corner in summary.froc]).T
        marked, false = summary.figures["sensitivity"], summary.figures["false_marks"]
        widest = max(widest, false.value)
        (line,) = axes.step([*rates, rates[-1] + 1000], 100 * np.append(shares, shares[-1]), where="post")
        low, high = np.array([summary.figures[f"sensitivity_at_{r:g}"].interval for r in FALSE_MARK_RATES]).T
        axes.fill_between(
            FALSE_MARK_RATES, 100 * low, 100 * high, color=line.get_color(), alpha=0.1, linewidth=0
        )
        axes.plot(false.value, 100 * marked.value, "o", color=line.get_color(), clip_on=False)
        lines.append(line)
        names.append(f"{printable(name)}: {marked.of} clusters, {false.of} clear images")
    if lines:
        for text in axes.legend(lines, names, loc="lower right").get_texts():
            text.set_parse_math(False)
    else:
        axes.text(0.5, 50, "A curve needs labelled clusters and images without calcifications", ha="center")
    axes.set(
        xlim=(0, widest),
        ylim=(0, 102),
        xlabel="False marks an image",
        ylabel="Clusters found, %",
        title=title,
    )
    axes.grid(alpha=0.3)
    figure.savefig(path)
