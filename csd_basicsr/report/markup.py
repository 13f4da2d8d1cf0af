"""The score table as Markdown and as LaTeX."""

import re

from tabulate import LATEX_ESCAPE_RULES, tabulate

from csd_basicsr.report.tables import Cell, Column, group_spans

TEXT_COLUMNS = 2  # the method and the network, which are aligned left
MARKDOWN_SPECIALS = re.compile(r"([\\`*_\[\]<>|&~$])")
LATEX_ESCAPES = str.maketrans(
    LATEX_ESCAPE_RULES
    | {"↑": r"$\uparrow$", "↓": r"$\downarrow$", "±": r"$\pm$", "|": r"\textbar{}"}
    | {"[": "{[}", "*": "{*}"}  # at the start of a row, the line break before it would take these as its argument
)


def markdown(columns: list[Column]) -> str:
    """Return the table in Markdown. That has only one row of headings, so each heading names its data set."""
    headings = [Cell(f"{column.group} {column.title}") for column in columns]
    table = []
    for row in [headings, *_body_rows(columns)]:
        table.append([_markdown_cell(cell) for cell in row])
    return tabulate(table, headers="firstrow", tablefmt="github", disable_numparse=True)


def latex(columns: list[Column]) -> str:
    """Return the table in LaTeX. It needs the package booktabs."""
    alignment = "l" * TEXT_COLUMNS + "c" * (len(columns) - TEXT_COLUMNS)
    headings = [Cell(column.title) for column in columns]
    lines = [
        r"\begin{tabular}{" + alignment + "}",
        r"\toprule",
        *_latex_group_headings(columns),
        _latex_row(headings),
        r"\midrule",
        *(_latex_row(row) for row in _body_rows(columns)),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines)


def _body_rows(columns: list[Column]) -> list[list[Cell]]:
    """Return the cells row by row."""
    cells_by_column = [column.cells for column in columns]
    return [list(row) for row in zip(*cells_by_column, strict=True)]


def _markdown_cell(cell: Cell) -> str:
    text = MARKDOWN_SPECIALS.sub(r"\\\1", _on_one_line(cell.text))
    return f"**{text}**" if cell.is_best else text


def _latex_group_headings(columns: list[Column]) -> list[str]:
    """Return two lines: the data sets' names, each across its columns, and the rules below those names."""
    headings = []
    rules = []
    first = 1  # LaTeX counts columns from 1
    for group, count in group_spans(columns):
        last = first + count - 1
        name = _latex_cell(Cell(group))
        headings.append(rf"\multicolumn{{{count}}}{{c}}{{{name}}}")
        if group:
            rules.append(rf"\cmidrule(lr){{{first}-{last}}}")
        first = last + 1
    return [" & ".join(headings) + r" \\", " ".join(rules)]


def _latex_row(cells: list[Cell]) -> str:
    return " & ".join(_latex_cell(cell) for cell in cells) + r" \\"


def _latex_cell(cell: Cell) -> str:
    text = _on_one_line(cell.text).translate(LATEX_ESCAPES)
    return rf"\textbf{{{text}}}" if cell.is_best else text


def _on_one_line(text: str) -> str:
    return " ".join(text.split())
