"""The list of files that a preview saves, and that `enhance --files-from` reads.

It has one path on each line. As for rsync, a `/./` in a path marks where the part begins that the output keeps, so
the result of `/photos/./2024/a.jpg` is `2024/a.jpg`.
"""

from pathlib import Path
from typing import NamedTuple

from csd_basicsr.errors import CSDError
from csd_basicsr.paths import user_path
from csd_basicsr.storage.names import stays_inside

NAME_MARK = "/./"


class ListedPath(NamedTuple):
    """A line of a list. Unlike a path on the command line, it is never a pattern."""

    path: Path
    name: Path | None  # in the output, if the line marks one


def read_file_list(file: Path) -> list[ListedPath]:
    """Return the paths in a list. Blank lines are passed over, and so are spaces and quotes around a path."""
    from csd_basicsr.storage.spreadsheets import read_text  # it is slow to import, and most commands have no list

    if not file.exists():
        raise CSDError(f"The list {file} does not exist.")
    listed = []
    for number, line in enumerate(read_text(file).splitlines(), 1):
        if "\0" in line:
            raise CSDError(f"{file} is not a list with one path on each line: line {number} holds a NUL.")
        text = line.strip()
        if text.startswith('"') and text.endswith('"'):  # as from a spreadsheet, or Windows's "Copy as path"
            text = text[1:-1].replace('""', '"')
        if text:
            listed.append(_parse(text))
    if not listed:
        raise CSDError(f"The list {file} names no file.")
    return listed


def _parse(line: str) -> ListedPath:
    _folder, _mark, name = line.partition(NAME_MARK)
    has_usable_name = bool(name) and stays_inside(name)
    return ListedPath(user_path(line), Path(name) if has_usable_name else None)


def line_for(source: Path, name: Path) -> str | None:
    """Return the line that leads to a file from any folder, or None if its path is not one line of text."""
    path = source.absolute()
    ends_with_name = path.parts[-len(name.parts) :] == name.parts
    if not ends_with_name:  # its folder was given by a link of another name
        name = Path(path.name)
    folder = path.parents[len(name.parts) - 1]
    line = f"{folder.as_posix()}{NAME_MARK}{name.as_posix()}"
    is_text = line.encode(errors="replace").decode() == line  # a name may hold bytes that are not UTF-8
    return line if is_text and line.splitlines() == [line] else None
