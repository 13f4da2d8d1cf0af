"""One region of an image, enlarged side by side for every method, without loss."""

import io
import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from csd_basicsr.media.pixels import Pixels, shrunk

# The layout of the sheet of enlarged crops, in pixels.
PANEL_SIDE = 288
PANEL_GAP = 6
CAPTION_HEIGHT = 26
FONT_SIZE = 16
MAX_PANELS_IN_A_ROW = 5

REGION_FRACTION = 0.24  # of the shorter side, so 96 pixels in LOL, each shown three times as large
SEARCH_SIDE = 256  # the longer side of the thumbnail in which the most detailed region is sought


class Region(NamedTuple):
    """A part of a picture, in fractions of its width and height, so that it also fits an enlarged result."""

    left: float
    top: float
    width: float
    height: float

    @classmethod
    def from_pixels(cls, picture: Pixels, left: int, top: int, side: int) -> Region:
        """Return the region of a square that is given in pixels, shrunk and moved to lie inside the picture."""
        height, width = picture.shape[:2]
        side = max(min(side, height, width), 1)
        left = min(left, width - side)
        top = min(top, height - side)
        return cls(left / width, top / height, side / width, side / height)

    def cut_from(self, picture: Pixels) -> Pixels:
        """Return this region of a picture, which is at least one pixel."""
        height, width = picture.shape[:2]
        top = min(round(self.top * height), height - 1)
        left = min(round(self.left * width), width - 1)
        crop_height = max(round(self.height * height), 1)
        crop_width = max(round(self.width * width), 1)
        return picture[top : top + crop_height, left : left + crop_width]


def most_detailed(picture: Pixels) -> Region:
    """Return the square region in which the absolute Laplacian, a measure of edges, is largest on average."""
    small = shrunk(picture, SEARCH_SIDE)
    grey = small.mean(axis=2)
    edges = np.abs(cv2.Laplacian(grey, ddepth=-1))

    # With this anchor, each pixel gets the mean of the window whose top left corner it is.
    window = max(round(REGION_FRACTION * min(grey.shape)), 1)
    detail = cv2.boxFilter(edges, ddepth=-1, ksize=(window, window), anchor=(0, 0), borderType=cv2.BORDER_CONSTANT)
    _, _, _, (left, top) = cv2.minMaxLoc(detail)

    scale = picture.shape[0] / small.shape[0]
    side = round(REGION_FRACTION * min(picture.shape[:2]))
    return Region.from_pixels(picture, round(left * scale), round(top * scale), side)


def contact_sheet(crops: Sequence[tuple[str, Pixels]]) -> bytes:
    """Return a PNG of 8-bit BGR crops, each with its caption, in rows of about equal length."""
    rows = math.ceil(len(crops) / MAX_PANELS_IN_A_ROW)
    columns = math.ceil(len(crops) / rows)
    column_step = PANEL_SIDE + PANEL_GAP
    row_step = PANEL_SIDE + CAPTION_HEIGHT

    sheet = Image.new("RGB", (columns * column_step - PANEL_GAP, rows * row_step), "white")
    for number, (caption, crop) in enumerate(crops):
        row, column = divmod(number, columns)
        sheet.paste(_panel(caption, crop), (column * column_step, row * row_step))
    file = io.BytesIO()
    sheet.save(file, "PNG")
    return file.getvalue()


def _panel(caption: str, crop: Pixels) -> Image.Image:
    """Return a crop at the panel's size, above its caption. Enlarged pixels stay sharp squares."""
    is_enlarged = crop.shape[0] <= PANEL_SIDE
    resampling = Image.Resampling.NEAREST if is_enlarged else Image.Resampling.BOX
    rgb = Image.fromarray(crop[..., ::-1])
    panel = Image.new("RGB", (PANEL_SIDE, PANEL_SIDE + CAPTION_HEIGHT), "white")
    panel.paste(rgb.resize((PANEL_SIDE, PANEL_SIDE), resampling))

    one_line = " ".join(caption.split())
    centre = (PANEL_SIDE / 2, PANEL_SIDE + CAPTION_HEIGHT / 2)
    font = ImageFont.load_default(FONT_SIZE)
    ImageDraw.Draw(panel).text(centre, one_line, fill="black", font=font, anchor="mm")
    return panel
