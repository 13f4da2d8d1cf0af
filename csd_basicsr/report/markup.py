"""The score table as Markdown and as LaTeX."""

import re
from itertools import accumulate

from tabulate import LATEX_ESCAPE_RULES, tabulate

from csd_basicsr.report.tables import Cell, Column, spans

TEXT_COLUMNS = 2
LATEX = str.maketrans(
    LATEX_ESCAPE_RULES
    | {"↑": r"$\uparrow$", "↓": r"$\downarrow$", "±": r"$\pm$", "|": r"\textbar{}"}
    | {"[": "{[}", "*": "{*}"}  # or the row before would take it as an argument
)


def markdown(columns: list[Column]) -> str:
    """It has only one row of headings, so each names its data set."""

    def written(cell: Cell) -> str:
        text = re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(cell.text.split()))
        return f"**{text}**" if cell.is_best else text

    rows = zip(*([Cell(f"{column.group} {column.title}"), *column.cells] for column in columns), strict=True)
    table = [list(map(written, row)) for row in rows]
    return tabulate(table, headers="firstrow", tablefmt="github", disable_numparse=True)


def latex(columns: list[Column]) -> str:
    """It needs the package booktabs."""

    def written(cell: Cell) -> str:
        text = " ".join(cell.text.split()).translate(LATEX)
        return rf"\textbf{{{text}}}" if cell.is_best else text

    groups = spans(columns)
    upper = [rf"\multicolumn{{{count}}}{{c}}{{{written(Cell(group))}}}" for group, count in groups]
    ends = accumulate(count for _, count in groups)
    rules = [
        rf"\cmidrule(lr){{{end - count + 1}-{end}}}" for (name, count), end in zip(groups, ends, strict=True) if name
    ]
    rows = zip(*([Cell(column.title), *column.cells] for column in columns), strict=True)
    heading, *body = (" & ".join(map(written, row)) + r" \\" for row in rows)
    start = rf"\begin{{tabular}}{{{'l' * TEXT_COLUMNS}{'c' * (len(columns) - TEXT_COLUMNS)}}}"
    top = [start, r"\toprule", " & ".join(upper) + r" \\", " ".join(rules), heading, r"\midrule"]
    return "\n".join([*top, *body, r"\bottomrule", r"\end{tabular}"])
