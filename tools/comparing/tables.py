"""A comparison's tables, laid out once for text and LaTeX alike."""

import re
from dataclasses import dataclass

from ...attacks import norms
from ...harness.common.text import percent, printable
from .comparison import Comparison, Falls, accuracy

IN_LATEX = str.maketrans(
    {char: rf"\{char}" for char in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}"}  # the last two extend a \\
)


@dataclass(frozen=True)
class Table:
    title: str
    names: list[str]  # the columns of text, which come first
    columns: list[str]  # those of figures
    rows: list[list[str]]


def accuracy_table(comparison: Comparison) -> Table:
    epsilons = comparison.epsilons
    return Table(
        _title("Accuracy", comparison),
        ["model", "attack"],
        ["clean", *(budget(eps, comparison.norm) for eps in epsilons)],
        [
            [model, attack, *(_figure(falls, eps) for eps in (0, *epsilons))]
            for model, attack, falls in comparison.rows()
        ],
    )


def transfer_table(comparison: Comparison) -> Table:
    return Table(
        _title("Accuracy under transfer", comparison),
        ["eps", "made on"],
        list(comparison.direct),
        [
            [budget(eps, comparison.norm), source, *(_figure(falls, eps) for falls in targets.values())]
            for eps in comparison.epsilons
            for source, targets in comparison.transfer.items()
        ],
    )


def budget(eps: float, norm: str) -> str:
    """In L-inf, whichever way of writing it has fewer digits."""
    plain, levels = f"{eps:g}", f"{255 * eps:g}"
    return f"{levels}/255" if norm == "linf" and len(levels) + 2 < len(plain) else plain


def as_latex(table: Table) -> str:
    """A tabular for booktabs, with a rule wherever the first column changes, unless it does so in every row."""

    def line(cells: list[str]) -> str:
        return " & ".join(re.sub("-(?=-)", "-{}", printable(cell).translate(IN_LATEX)) for cell in cells) + r" \\"

    is_grouped = len({row[0] for row in table.rows}) < len(table.rows)
    body = []
    for index, row in enumerate(table.rows):
        goes_on = index > 0 and row[0] == table.rows[index - 1][0]
        if not index or (is_grouped and not goes_on):
            body.append(r"\midrule")
        body.append(line(["", *row[1:]] if goes_on else row))
    lines = [
        f"% {table.title}",
        r"% It needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{{'l' * len(table.names)}{'r' * len(table.columns)}}}",
        r"\toprule",
        line(table.names + table.columns),
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _title(subject: str, comparison: Comparison) -> str:
    return f"{subject} in %, with 95% intervals: {comparison.images:,} images, {norms.named(comparison.norm).title}"


def _figure(falls: Falls, eps: float) -> str:
    result = accuracy(falls, eps)
    return "{} ({}, {})".format(*(percent(result[part]).removesuffix("%") for part in ("accuracy", "low", "high")))
