"""A decoded image, page or frame of an animation: upright pixels, and what is to be kept beside them."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from PIL import Image

from csd_basicsr.errors import CSDError
from csd_basicsr.media import xmp
from csd_basicsr.media.exif import UPRIGHT, reoriented
from csd_basicsr.media.hdr import HDR_TRANSFERS
from csd_basicsr.media.pixels import Pixels

MOST_PIXELS = 256_000_000  # in all of a file's frames
Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit would refuse a 200 MP phone's photos

KEPT_METADATA = ("icc_profile", "dpi", "duration", "exif", "comment", "xmp")
# In an ICC profile's cicp tag, the transfer comes after the primaries, and before the matrix, which is 0 for RGB.
ICC_TRANSFER = re.compile(rb"cicp\0{4}[^\0](.)\0", re.DOTALL)


class Turn(NamedTuple):
    """How to make stored pixels upright: perhaps swap the axes, and then step through them. A step of -1 mirrors."""

    swaps_axes: bool
    row_step: int = 1
    column_step: int = 1

    def apply(self, pixels: Pixels) -> Pixels:
        if self.swaps_axes:
            pixels = pixels.swapaxes(0, 1)
        return pixels[:: self.row_step, :: self.column_step]

    def undo(self, pixels: Pixels) -> Pixels:
        pixels = pixels[:: self.row_step, :: self.column_step]
        return pixels.swapaxes(0, 1) if self.swaps_axes else pixels


TURN_BY_ORIENTATION = {
    2: Turn(swaps_axes=False, column_step=-1),
    3: Turn(swaps_axes=False, row_step=-1, column_step=-1),
    4: Turn(swaps_axes=False, row_step=-1),
    5: Turn(swaps_axes=True),
    6: Turn(swaps_axes=True, column_step=-1),
    7: Turn(swaps_axes=True, row_step=-1, column_step=-1),
    8: Turn(swaps_axes=True, row_step=-1),
}


class TooLargeError(CSDError):
    """A file holds more pixels than the caller allows."""


@dataclass
class Frame:
    """One picture of a file, with its metadata."""

    pixels: Pixels
    info: dict[str, Any] = field(default_factory=dict)  # for the encoder, by Pillow's keys such as icc_profile
    orientation: int = UPRIGHT  # the EXIF orientation in which it was stored
    left_out: set[str] = field(default_factory=set)  # the names of what the file has, and a result cannot keep

    @property
    def profile(self) -> bytes | None:
        """The file's ICC profile, or else one that we made from its colour tags."""
        return self.info.get("icc_profile") or self.info.get("implied_profile")


def check_size(pixels: int, limit: int = MOST_PIXELS) -> None:
    """Refuse a file of more pixels than the limit. Codecs call this before they decode."""
    if pixels > limit:
        raise TooLargeError(f"it has {pixels / 1e6:.0f} megapixels or more, and the limit is {limit // 10**6}")


def refuse_hdr(transfer: int | None) -> None:
    """Refuse a still picture whose transfer, by its number in ITU-T H.273, is HDR."""
    if transfer in HDR_TRANSFERS:
        raise CSDError("it is HDR (PQ or HLG); convert it to SDR first")


def upright_frame(pixels: Pixels, info: dict[Any, Any], is_turned: bool = False) -> Frame:
    """Turn the pixels as the EXIF says, and make the metadata say that they are upright.

    `info` is the metadata by Pillow's keys. `is_turned` says that the decoder has turned the pixels already.
    """
    frame = Frame(pixels, {key: info[key] for key in KEPT_METADATA if info.get(key)})
    if transfer := ICC_TRANSFER.search(frame.info.get("icc_profile", b"")):
        refuse_hdr(ord(transfer[1]))

    if "exif" in frame.info:
        frame.info["exif"], orientation = reoriented(frame.info["exif"])
        if orientation in TURN_BY_ORIENTATION:
            frame.orientation = orientation
    was_upright = frame.orientation == UPRIGHT

    packet = frame.info.pop("xmp", None)
    if isinstance(packet, bytes):
        frame.left_out = xmp.attachments_in(packet)
        packet = xmp.without_properties(packet, xmp.ATTACHMENT_PROPERTIES)
        if is_turned or not was_upright:
            packet = xmp.with_orientation(packet, UPRIGHT)
        frame.info["xmp"] = packet

    if not was_upright and not is_turned:
        frame.pixels = TURN_BY_ORIENTATION[frame.orientation].apply(pixels)
    return frame


def has_coordinates(frame: Frame) -> bool:
    """Say whether the metadata points into the pixels as they were stored, as faces' regions or a map's grid do."""
    return "geo" in frame.info or bool(xmp.COORDINATES.search(frame.info.get("xmp", b"")))


def turned_back(frame: Frame) -> Frame:
    """Return the frame in the orientation in which it was stored, with metadata that says so."""
    if frame.orientation == UPRIGHT:
        return frame
    turn = TURN_BY_ORIENTATION[frame.orientation]
    info = frame.info.copy()
    info["exif"], _ = reoriented(info["exif"], frame.orientation)
    if "xmp" in info:
        info["xmp"] = xmp.with_orientation(info["xmp"], frame.orientation)
    if "bands" in info:
        info["bands"] = turn.undo(info["bands"])
    return Frame(turn.undo(frame.pixels), info, UPRIGHT, frame.left_out)
