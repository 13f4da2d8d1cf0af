"""The table under `--scenes`, which gives each scene's split and frames."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.preparation.brackets import BracketedScene
from csd_basicsr.preparation.splits import SPLITS
from csd_basicsr.storage.images import StoredImage, is_image, list_images_below
from csd_basicsr.storage.spreadsheets import Row, read_table

COLUMNS = ("scene", "split", "frames")
BETWEEN_FRAMES = re.compile(r"""([\s,;|"']+)""")


def scenes_listed(folder: Path, table: Path) -> list[BracketedScene]:
    """Return the table's scenes, whose frames it names by their paths from the folder."""
    rows = read_table(table, COLUMNS)
    problems = []
    for row in rows:
        if problem := _problem_of(row):
            problems.append(f"line {row.line}: {problem}")
    if problems or not rows:
        heading = f"{table} needs the columns scene, split ({', '.join(SPLITS)}) and frames, all filled:"
        raise CSDError(listing(heading, problems or ["it has no rows"]))

    images = _images_by_path(folder)
    names_by_row = [_frame_names(row.cells["frames"]) for row in rows]
    uses = Counter(name for names in names_by_row for name in names)
    if wrong := [name for name, count in uses.items() if count > 1 or name not in images]:
        raise CSDError(listing(f"{table} names frames twice, or that are not in {folder}:", wrong))

    scenes = []
    for row, names in zip(rows, names_by_row, strict=True):
        frames = tuple(images[name] for name in names)
        scenes.append(BracketedScene(row.cells["scene"], frames, split=row.cells["split"].lower()))
    return scenes


def _problem_of(row: Row) -> str | None:
    """Return what is wrong with a row, or None."""
    if empty := [column for column in COLUMNS if not row.cells[column]]:
        return f"it has no {' and no '.join(empty)}"
    if row.cells["split"].lower() not in SPLITS:
        return f"its split is {row.cells['split']!r}"
    if stray := [cell for cell in row.unheaded if is_image(cell)]:
        return f"{stray[0]} is in no column; put all of a scene's frames in one cell"
    return None


def _images_by_path(folder: Path) -> Mapping[str, StoredImage]:
    """Return the images below a folder, by their paths from it, with extensions."""
    images, _ = list_images_below(folder)
    return {_normalised(Path(image.path).relative_to(folder).as_posix()): image for image in images}


def _frame_names(cell: str) -> list[str]:
    """Split a cell after each image's extension, so that a name may hold spaces."""
    names = []
    name = ""
    for piece in BETWEEN_FRAMES.split(_normalised(cell)):  # words, and what stands between them
        if name or not BETWEEN_FRAMES.fullmatch(piece):  # a name starts with a word
            name += piece
        if is_image(name):
            names.append(name)
            name = ""
    if name:
        names.append(name)  # it is no image's name, for which the caller refuses it
    return names


def _normalised(path: str) -> str:
    """Spell a path in one way, whichever system wrote it."""
    return unicodedata.normalize("NFC", path).replace("\\", "/").replace("\N{NO-BREAK SPACE}", " ")
