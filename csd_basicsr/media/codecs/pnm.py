"""PGM and PPM. Pillow has no 16-bit colour, so OpenCV decodes that, and writes."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL import Image

from csd_basicsr.media.frames import Frame, check_size
from csd_basicsr.media.pil_modes import from_pil


def read(file: BinaryIO, pixel_limit: int) -> Iterator[Frame]:
    with Image.open(file, formats=["PPM"]) as image:
        check_size(image.width * image.height, pixel_limit)
        decoder: Any = image.tile[0]
        white = 255 if decoder.codec_name == "raw" else decoder.args[-1]
        if image.mode == "RGB" and white > 255:
            file.seek(0)
            bgr: Any = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
            yield Frame((bgr[..., ::-1] * np.float32(65535 / white)).round().astype(np.uint16))
        else:
            yield Frame(from_pil(image))


def write(frames: list[Frame], file: BinaryIO) -> None:
    file.write(cv2.imencode(".pnm", np.atleast_3d(frames[0].pixels)[..., ::-1])[1].data)
