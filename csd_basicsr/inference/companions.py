"""A result's companions: the XMP sidecars and the comparison that lie beside it, and change with it.

A sidecar called `NAME.xmp` needs care, since it goes with every picture called `NAME`, whatever its format.
"""

import filecmp
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from csd_basicsr.errors import CSDError
from csd_basicsr.inference.naming import Sidecar, file_id
from csd_basicsr.inference.origin import RESULT, Origin
from csd_basicsr.media.formats import BY_SUFFIX
from csd_basicsr.storage.comparisons import is_comparison
from csd_basicsr.storage.names import folded
from csd_basicsr.storage.provenance import Content, read_record


class Companions(NamedTuple):
    """Which companions of one result to write, and which earlier ones to remove.

    The methods' `photo` is the origin of the result that is being made.
    """

    result: Path
    sidecars: Sequence[Sidecar]  # the input's, each with the name of its copy
    unused_names: Sequence[Path]  # the other names that a companion may have, which this command does not write
    namesakes: Collection[Path]  # this command's results that differ at most in their extension

    def changed_sidecars(self) -> list[Sidecar]:
        """Return the sidecars that are new or edited since a result was made. They need no --overwrite."""
        changed = []
        for sidecar in self.sidecars:
            origin = sidecar_origin(sidecar, overwrite=True)
            copy = sidecar.copy
            must_stay = copy.exists() and (_is_from_an_editor(copy) or origin.is_source_of(copy))
            if not must_stay and origin.needs(copy):
                changed.append(sidecar)
        return changed

    def left_out(self) -> list[str]:
        """Name what a result that is done lacks, because an editor has given it a sidecar of its own."""
        for sidecar in self.sidecars:
            if _is_from_an_editor(sidecar.copy) and not filecmp.cmp(sidecar.source, sidecar.copy, shallow=False):
                return ["the input's sidecar"]
        return []

    def sidecars_for_new_result(self, photo: Origin) -> list[Sidecar]:
        """Return the sidecars to copy. It is an error if something that must stay is in the way of one."""
        needed = []
        for sidecar in self.sidecars:
            origin = sidecar_origin(sidecar, photo.overwrite)
            replaces_another_copy = RESULT.owns(sidecar.copy) and not origin.has_made(sidecar.copy)
            if replaces_another_copy and not photo.is_source_of(self.result):
                self._refuse_if_shared(sidecar.copy, photo)
            if origin.needs(sidecar.copy):
                needed.append(sidecar)
        return needed

    def outdated(self, photo: Origin) -> list[Path]:
        """Return our earlier files that would wrongly pass for the new result's companions, and so must go.

        It is an error if such a file must stay.
        """
        outdated = []
        for path in filter(_is_companion, self.unused_names):
            if photo.has_made(path):
                continue
            if RESULT.owns(path) and not self._other_photo_of(path, photo):
                if not photo.overwrite:
                    raise CSDError(f"{path} belongs to an earlier result; --overwrite removes it")
                outdated.append(path)
            elif self._belongs_to_another_photo(path, photo):
                self._refuse_if_shared(path, photo)
                raise CSDError(f"{path} goes with another input, and is never removed: {RESULT.doubt(path)}")
        return outdated

    def orphans(self) -> list[Path]:
        """Return our copies of the sidecars that go with no picture, once the result is gone."""
        copies = (sidecar.copy for sidecar in self.sidecars)
        return [copy for copy in copies if RESULT.owns(copy) and not any(self._pictures_sharing(copy))]

    def _belongs_to_another_photo(self, path: Path, photo: Origin) -> bool:
        """Say whether a companion describes another input than this one.

        An editor's own file, which has no record, is taken to describe the result that it lies beside.
        """
        if photo.is_source_of(path) or photo.is_source_of(self.result):
            return False
        return bool(read_record(path) or read_record(self.result))

    def _refuse_if_shared(self, path: Path, photo: Origin) -> None:
        if other := self._other_photo_of(path, photo):
            raise CSDError(f"{path} goes with {other}, and would pass for this file's too. Choose another output")

    def _other_photo_of(self, path: Path, photo: Origin) -> Path | None:
        """Return a picture that this sidecar goes with too, and that this command does not replace."""
        planned = {folded(namesake.name) for namesake in self.namesakes}
        for picture in self._pictures_sharing(path):
            if folded(picture.name) not in planned and not photo.is_source_of(picture):
                return picture
        return None

    def _pictures_sharing(self, path: Path) -> Iterator[Path]:
        """Yield the pictures that a sidecar called `NAME.xmp` goes with. Other companions are shared with none."""
        if path.stem != self.result.stem:
            return
        for suffix in BY_SUFFIX:
            for picture in (path.with_suffix(suffix), path.with_suffix(suffix.upper())):
                if file_id(picture):
                    yield picture


def sidecar_origin(sidecar: Sidecar, overwrite: bool) -> Origin:
    """Return what a sidecar's copy is made from. No setting changes it."""
    return Origin(Content(sidecar.source), settings={}, overwrite=overwrite)


def _is_from_an_editor(sidecar: Path) -> bool:
    """Say whether another program, such as a photo editor, wrote this sidecar."""
    return sidecar.is_file() and not read_record(sidecar)


def _is_companion(path: Path) -> bool:
    """Say whether a sidecar or a comparison has this name."""
    if not file_id(path):
        return False
    if path.suffix.lower() != ".xmp":
        return is_comparison(path)
    # Where the file system ignores case, NAME.XMP leads to the NAME.xmp that we wrote.
    other_spelling = path.with_suffix(path.suffix.swapcase())
    is_same_file = file_id(other_spelling) == file_id(path)
    is_alias = is_same_file and read_record(other_spelling) and not read_record(path)
    return not is_alias
