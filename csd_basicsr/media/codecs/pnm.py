"""PGM and PPM. Pillow has no 16-bit colour, so OpenCV decodes that, and writes."""

from collections.abc import Iterator
from typing import BinaryIO, cast

import cv2
import numpy as np
from PIL import Image, ImageFile

from csd_basicsr.media.frames import Frame, check_size
from csd_basicsr.media.pil_modes import from_pil
from csd_basicsr.media.pixels import UINT16_WHITE, Pixels


def read(file: BinaryIO, pixel_limit: int) -> Iterator[Frame]:
    """Yield the picture, scaled from the white that its header names to that of 8 or 16 bits."""
    with Image.open(file, formats=["PPM"]) as image:
        check_size(image.width * image.height, pixel_limit)
        white = _stored_white(image)
        if image.mode == "RGB" and white > 255:
            file.seek(0)
            bgr = cast(Pixels, cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED))
            rgb = bgr[..., ::-1] * np.float32(UINT16_WHITE / white)
            yield Frame(rgb.round().astype(np.uint16))
        else:
            yield Frame(from_pil(image))


def _stored_white(image: ImageFile.ImageFile) -> int:
    """Return the white that a colour file's header names, which Pillow tells only to its own decoder."""
    decoder = image.tile[0]
    if decoder.codec_name == "raw":
        return 255
    return cast(tuple[int, ...], decoder.args)[-1]


def write(frames: list[Frame], file: BinaryIO) -> None:
    """Encode the picture as a binary PGM or PPM, whichever its channels need."""
    bgr = np.atleast_3d(frames[0].pixels)[..., ::-1]
    _, encoded = cv2.imencode(".pnm", bgr)
    file.write(encoded.data)
