"""The sidecars and the comparison that belong to a result, and change with it."""

import filecmp
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from csd_basicsr.errors import CSDError
from csd_basicsr.inference.naming import Sidecar, identity
from csd_basicsr.inference.origin import RESULT, Origin
from csd_basicsr.media.formats import BY_SUFFIX
from csd_basicsr.storage.comparisons import is_comparison
from csd_basicsr.storage.names import folded
from csd_basicsr.storage.provenance import Content, read_record


class Companions(NamedTuple):
    """`NAME.xmp` needs care, since it goes with every picture that is called `NAME`, whatever its format."""

    result: Path
    sidecars: Sequence[Sidecar]
    unfilled: Sequence[Path]  # the other names that a companion may have, and that this command does not write
    namesakes: Collection[Path]  # this command's results that differ at most in their extension

    def changed_sidecars(self) -> list[Sidecar]:
        """Return the sidecars that are new or edited since a result was made. They need no --overwrite."""
        changed = []
        for sidecar in self.sidecars:
            origin = sidecar_origin(sidecar, overwrite=True)
            if sidecar.copy.exists() and (_is_an_editors(sidecar.copy) or origin.is_source_of(sidecar.copy)):
                continue
            if origin.needs(sidecar.copy):
                changed.append(sidecar)
        return changed

    def left_out(self) -> list[str]:
        """Name what a result that is done lacks, because an editor has given it a sidecar of its own."""
        taken = (sidecar for sidecar in self.sidecars if _is_an_editors(sidecar.copy))
        is_lacking = any(not filecmp.cmp(sidecar.source, sidecar.copy, shallow=False) for sidecar in taken)
        return ["the input's sidecar"] if is_lacking else []

    def sidecars_for_new_result(self, photo: Origin) -> list[Sidecar]:
        """Return the sidecars to copy. It is an error if something that must stay is in the way of one."""
        needed = []
        for sidecar in self.sidecars:
            origin = sidecar_origin(sidecar, photo.overwrite)
            if RESULT.owns(sidecar.copy) and not origin.has_made(sidecar.copy) and not photo.is_source_of(self.result):
                self._refuse_if_shared(sidecar.copy, photo)
            if origin.needs(sidecar.copy):
                needed.append(sidecar)
        return needed

    def outdated(self, photo: Origin) -> list[Path]:
        """Return our files that would pass for a new result's, and are not. It is an error if such a one must stay."""
        outdated = []
        for path in filter(_is_companion, self.unfilled):
            if photo.has_made(path):
                continue
            if RESULT.owns(path) and not self._other_photo_of(path, photo):
                if not photo.overwrite:
                    raise CSDError(f"{path} belongs to an earlier result; --overwrite removes it")
                outdated.append(path)
            elif self._is_another_photos(path, photo):
                self._refuse_if_shared(path, photo)
                raise CSDError(f"{path} goes with another input, and is never removed: {RESULT.doubt(path)}")
        return outdated

    def orphans(self) -> list[Path]:
        """Return our copies of the sidecars that go with no picture, once the result is gone."""
        copies = (sidecar.copy for sidecar in self.sidecars)
        return [copy for copy in copies if RESULT.owns(copy) and not any(self._pictures_sharing(copy))]

    def _is_another_photos(self, path: Path, photo: Origin) -> bool:
        """An editor's own file, which has no record, is taken to describe the result that it lies beside."""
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
        if path.stem != self.result.stem:
            return
        for suffix in BY_SUFFIX:
            yield from filter(identity, (path.with_suffix(suffix), path.with_suffix(suffix.upper())))


def sidecar_origin(sidecar: Sidecar, overwrite: bool) -> Origin:
    return Origin(Content(sidecar.source), {}, overwrite)


def _is_an_editors(sidecar: Path) -> bool:
    return sidecar.is_file() and not read_record(sidecar)


def _is_companion(path: Path) -> bool:
    if not identity(path):
        return False
    if path.suffix.lower() != ".xmp":
        return is_comparison(path)
    # Where the file system ignores case, NAME.XMP leads to the NAME.xmp that we wrote.
    other_spelling = path.with_suffix(path.suffix.swapcase())
    is_alias = identity(other_spelling) == identity(path) and read_record(other_spelling) and not read_record(path)
    return not is_alias
