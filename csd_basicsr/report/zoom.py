"""One region of an image, enlarged side by side for every method, without loss."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from csd_basicsr.media.pixels import Pixels, shrunk

PANEL, GAP, CAPTION, MOST_IN_A_ROW = 288, 6, 26, 5
SHARE = 0.24  # of the shorter side, so 96 pixels in LOL, each shown three times as large


class Region(NamedTuple):
    """In shares of the picture's width and height, since a method may have enlarged it."""

    left: float
    top: float
    width: float
    height: float

    @classmethod
    def at(cls, picture: Pixels, left: int, top: int, side: int) -> Region:
        """From pixels, and moved inside the picture."""
        height, width = picture.shape[:2]
        side = max(min(side, height, width), 1)
        return cls(min(left, width - side) / width, min(top, height - side) / height, side / width, side / height)

    def cut_from(self, picture: Pixels) -> Pixels:
        height, width = picture.shape[:2]
        top, left = min(round(self.top * height), height - 1), min(round(self.left * width), width - 1)
        return picture[top:, left:][: max(round(self.height * height), 1), : max(round(self.width * width), 1)]


def most_detailed(picture: Pixels) -> Region:
    small = shrunk(picture, 256)
    side, edges = max(round(SHARE * min(small.shape[:2])), 1), np.abs(cv2.Laplacian(small.mean(axis=2), -1))
    sums = cv2.boxFilter(edges, -1, (side, side), anchor=(0, 0), borderType=cv2.BORDER_CONSTANT)
    left, top = cv2.minMaxLoc(sums)[3]
    scale = len(picture) / len(small)
    return Region.at(picture, round(left * scale), round(top * scale), round(SHARE * min(picture.shape[:2])))


def strip(crops: Sequence[tuple[str, Pixels]]) -> bytes:
    """A PNG of captioned 8-bit BGR crops. Enlarged pixels stay square."""
    rows = -(-len(crops) // MOST_IN_A_ROW)
    across = -(-len(crops) // rows)
    sheet = Image.new("RGB", (across * (PANEL + GAP) - GAP, rows * (PANEL + CAPTION)), "white")
    for number, (caption, crop) in enumerate(crops):
        filter_ = Image.Resampling.NEAREST if len(crop) <= PANEL else Image.Resampling.BOX
        panel = Image.new("RGB", (PANEL, PANEL + CAPTION), "white")
        panel.paste(Image.fromarray(crop[..., ::-1]).resize((PANEL, PANEL), filter_))
        text, font = " ".join(caption.split()), ImageFont.load_default(16)
        ImageDraw.Draw(panel).text((PANEL / 2, PANEL + CAPTION / 2), text, "black", font, anchor="mm")
        sheet.paste(panel, (number % across * (PANEL + GAP), number // across * (PANEL + CAPTION)))
    sheet.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
