"""The sides that are whole commands, and the files that they work on."""

import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmark.harness import Work
from benchmark.inference import Size, dark_photo

FULL_HD = Size(1920, 1080)
TWELVE_MP = Size(4000, 3000)
JPEG_QUALITY = 92
GRAIN_LEVELS = 8  # a camera's grain is a whole number below this


def python(*arguments: str | Path) -> Work:
    """Run this Python with these arguments."""
    return lambda: subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)


def basicsr(*arguments: str | Path) -> Work:
    """Run a `basicsr` command that writes to a new folder each time."""
    output = Path("output")
    run = python("-m", "csd_basicsr", *arguments, "-o", output)

    def work() -> None:
        run()
        shutil.rmtree(output)

    return work


def ffmpeg_filters(clip: Path) -> Work:
    """Brighten and denoise a clip with FFmpeg's filters, and encode it with the settings of `basicsr enhance`."""
    filters = ("-vf", "eq=gamma=2.2,hqdn3d")
    encoder = ("-c:v", "libx264", "-crf", "18", "-preset", "veryfast")
    command = ["ffmpeg", "-nostdin", "-y", "-i", str(clip), *filters, *encoder, "filtered.mp4"]
    return lambda: subprocess.run(command, check=True)


def write_photo(file: Path, size: Size, seed: int = 0) -> None:
    """Write a dark JPEG."""
    from PIL import Image

    Image.fromarray(dark_photo(size, seed)).save(file, quality=JPEG_QUALITY)


def write_photos(folder: Path, count: int) -> None:
    """Write dark JPEGs, each of another size, from 0.2 to 2 megapixels."""
    folder.mkdir()
    sizes = np.random.default_rng(0).integers(low=(500, 400), high=(1700, 1200), size=(count, 2))
    for seed, (width, height) in enumerate(sizes.tolist()):
        write_photo(folder / f"{seed}.jpg", Size(width, height), seed)


def write_library(folder: Path, count: int) -> None:
    """Write JPEGs of 12 megapixels. Every fifth is dark, and the others are a well-lit photo with a camera's grain.

    The two originals stay in the working directory, as `dark.jpg` and `lit.jpg`.
    """
    from PIL import Image
    from skimage import data

    write_photo(Path("dark.jpg"), TWELVE_MP)
    lit = np.asarray(Image.fromarray(data.stereo_motorcycle()[0]).resize(TWELVE_MP))
    grain = np.random.default_rng(0).integers(0, GRAIN_LEVELS, (*lit.shape[:2], 1), np.uint8)
    Image.fromarray(lit.clip(max=255 - GRAIN_LEVELS) + grain).save("lit.jpg", quality=JPEG_QUALITY)

    folder.mkdir()
    for number in range(count):
        original = "dark.jpg" if number % 5 == 0 else "lit.jpg"
        shutil.copy(original, folder / f"{number}.jpg")


def write_clip(file: Path, frames: int) -> None:
    """Write a dark clip in 1080p that pans by one pixel a frame, with new noise in every frame."""
    av = import_module("av")
    width, height = FULL_HD
    scene = dark_photo(Size(width + frames, height))
    random = np.random.default_rng(0)
    with av.open(file, "w") as clip:
        stream = clip.add_stream("libx264", rate=30, options={"preset": "veryfast", "crf": "17"})
        stream.codec_context.width = width
        stream.codec_context.height = height
        for left in range(frames):
            grain = random.integers(0, GRAIN_LEVELS, (height, width, 1), np.uint8)
            frame = av.VideoFrame.from_ndarray(scene[:, left : left + width] + grain)
            clip.mux(stream.encode(frame))
        clip.mux(stream.encode())  # the frames that the encoder still holds
