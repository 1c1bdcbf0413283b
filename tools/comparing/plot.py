"""The curves of accuracy against budget."""

from collections.abc import Iterable
from itertools import cycle, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from ...attacks import norms
from ...harness.common.text import printable
from ...harness.common.writing import replacing
from .comparison import Comparison

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")  # for any colour vision
MARKERS = "osD^vP"  # for print in grey
SHOWN_FALLS = 0.95  # of a whole curve, whose last few images can be far out


def save_curves(comparison: Comparison, paths: Iterable[Path]) -> None:
    figure = curves(comparison)
    for path in paths:
        with replacing(path) as file, rc_context({"pdf.fonttype": 42}):  # publishers refuse the default, Type 3
            figure.savefig(file, format=path.suffix[1:], dpi=150)


def curves(comparison: Comparison) -> Figure:
    """Each model's worst case. Where only the table's budgets were tried, dashes join them."""
    scale, unit = (255, ", in 1/255") if comparison.norm == "linf" else (1, ", in pixels" * (comparison.norm == "l0"))
    is_whole = comparison.has_whole_curves()
    figure = Figure((6.4, 4), layout="constrained")
    axes = figure.subplots()
    by_model = groupby(comparison.records()["curves"], itemgetter("model"))
    for (_, records), colour, marker in zip(by_model, cycle(COLOURS), cycle(MARKERS), strict=False):
        eps, *rates = np.array(list(map(itemgetter("eps", "accuracy", "low", "high"), records))).T
        middle, low, high = (100 * rate for rate in rates)
        style: dict[str, Any] = {"drawstyle": "steps-post"} if is_whole else {"linestyle": "--"}
        in_table = np.isin(eps, [0, *comparison.epsilons])
        axes.plot(scale * eps, middle, color=colour, marker=marker, markersize=5, markevery=in_table, **style)
        axes.fill_between(scale * eps, low, high, step="post" if is_whole else None, color=colour, alpha=0.12, lw=0)
    reach = scale * _reach(comparison)
    axes.set(xlim=(-0.015 * reach, 1.03 * reach), ylim=(-1.5, 101.5))
    axes.set(xlabel=f"{norms.named(comparison.norm).title} budget{unit}", ylabel="Accuracy in %, with 95% intervals")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    legend = axes.legend(axes.lines, map(printable, comparison.direct), frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _reach(comparison: Comparison) -> float:
    found = (falls[np.isfinite(falls)] for falls in comparison.worst_cases().values())
    return max([*comparison.epsilons, *(np.quantile(falls, SHOWN_FALLS) for falls in found if len(falls))])
