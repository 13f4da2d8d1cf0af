"""Reading tables and lists in the forms in which people and their spreadsheets save them."""

import csv
import io
import math
import re
from collections.abc import Container, Sequence
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from csd_basicsr.errors import CSDError
from csd_basicsr.storage.images import is_image

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252"]  # what spreadsheets and Windows write
DELIMITERS = ",;\t|"
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')
DELIMITER_LINE = re.compile(r"sep=.?", re.IGNORECASE)  # with which a file may tell Excel its delimiter
MOST_QUOTED = 80  # characters of a file's first line, in a message

type NumberedCells = tuple[int, list[str]]  # the number of the line on which a row ends, and the row's cells


class Row(NamedTuple):
    """A row of a table, below its header."""

    line: int
    cells: dict[str, str]  # by the wanted columns
    unheaded: list[str]  # the filled cells that are in no column at all


def read_table(file: Path, columns: Sequence[str]) -> list[Row]:
    """Return the filled rows below the header, which is the first row that has these lower-case `columns`.

    The delimiter is whichever one gives such a row. Titles above the header and other columns are ignored.
    """
    text = read_text(file)
    for delimiter in DELIMITERS:
        rows = _filled_rows(file, text, delimiter)
        for index, (_, cells) in enumerate(rows):
            header = [cell.casefold() for cell in cells]
            if set(columns) <= set(header):
                return _rows_under(file, header, rows[index + 1 :], columns)
    first_line, _, _ = text.strip().partition("\n")
    start = first_line.strip()[:MOST_QUOTED]
    found = f"it starts with {start!r}" if start else "it is empty"
    raise CSDError(f"{file} needs the columns {', '.join(columns)}, but no row names them all; {found}.")


def read_list(file: Path, known: Container[str] = ()) -> list[str]:
    """Return the entries of a list of images, one on each line, without what a spreadsheet puts around them.

    Lines above a list of file names are its title or heading, unless they are among the `known` names.
    """

    def is_title(entry: str) -> bool:
        return not _names_a_file(entry) and entry not in known

    lines = [_first_cell(line) for line in read_text(file).splitlines()]
    entries = [line for line in lines if line and not DELIMITER_LINE.fullmatch(line)]
    below_titles = list(dropwhile(is_title, entries))
    if below_titles and all(_names_a_file(entry) for entry in below_titles):
        return below_titles
    return entries  # the names have no extensions, so a title cannot be told from them


def read_text(file: Path) -> str:
    """Read a text file in whichever of the usual encodings fits it best."""
    if file.suffix.lower() in WORKBOOKS:
        raise CSDError(f"{file} is a workbook. Save its sheet as CSV.")
    readings = charset_normalizer.from_path(file, cp_isolation=ENCODINGS, threshold=math.inf)
    if not readings:
        raise CSDError(f"{file} is not text that we can read. Save it as CSV in UTF-8.")
    # The best reading comes first, but UTF-8 without a NUL is never valid by chance, however odd its letters look.
    return str(max(readings, key=lambda reading: reading.encoding == "utf_8" and "\0" not in str(reading)))


def _filled_rows(file: Path, text: str, delimiter: str) -> list[NumberedCells]:
    """Return each row that holds anything, with the number of the line on which it ends."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise CSDError(f"{file} is not a CSV table; at line {reader.line_num}: {error}.") from error
    return [(line, cells) for line, cells in rows if any(cells)]


def _rows_under(file: Path, header: list[str], rows: list[NumberedCells], columns: Sequence[str]) -> list[Row]:
    """Sort each row's cells under the header's columns."""
    if repeated := [column for column in columns if header.count(column) > 1]:
        raise CSDError(f"{file} has the column {repeated[0]} twice.")
    headed = {index for index, heading in enumerate(header) if heading}
    table = []
    for line, cells in rows:
        if [cell.casefold() for cell in cells] == header:
            continue  # two tables were joined
        by_heading = dict(zip(header, cells, strict=False))
        wanted = {column: by_heading.get(column, "") for column in columns}
        unheaded = [cell for index, cell in enumerate(cells) if cell and index not in headed]
        table.append(Row(line, wanted, unheaded))
    return table


def _first_cell(line: str) -> str:
    """Cut further columns off a line. A comma may be part of a name, so a column begins only after an extension."""
    line = line.strip(DELIMITERS + " ")
    if quoted := QUOTED_CELL.match(line):
        return quoted[1].replace('""', '"').strip()
    for position, character in enumerate(line):
        if character in DELIMITERS:
            cell = line[:position].rstrip()
            if is_image(cell):
                return cell
    return line


def _names_a_file(entry: str) -> bool:
    """Say whether any word of an entry ends in an image's extension."""
    return any(is_image(word) for word in entry.split())
