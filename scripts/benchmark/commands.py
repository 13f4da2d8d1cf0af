"""The sides that are whole commands, and the files that they work on."""

import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmark.harness import Work
from benchmark.inference import Size, dark_photo

PHONE = 4000, 3000


def python(*arguments: str | Path) -> Work:
    return lambda: subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)


def basicsr(*arguments: str | Path) -> Work:
    """Into a new folder each time."""
    run, output = python("-m", "csd_basicsr", *arguments, "-o", "output"), Path("output")

    def work() -> None:
        run()
        shutil.rmtree(output)

    return work


def ffmpeg_filters(clip: Path) -> Work:
    """With the encoder's settings of `basicsr enhance`."""
    options = "-vf", "eq=gamma=2.2,hqdn3d", "-c:v", "libx264", "-crf", "18", "-preset", "veryfast"
    return lambda: subprocess.run(["ffmpeg", "-nostdin", "-y", "-i", clip, *options, "filtered.mp4"], check=True)


def write_photo(file: Path, size: Size, seed: int = 0) -> None:
    from PIL import Image

    Image.fromarray(dark_photo(size, seed)).save(file, quality=92)


def write_photos(folder: Path, count: int) -> None:
    """Each of another size, from 0.2 to 2 megapixels."""
    folder.mkdir()
    sizes = np.random.default_rng(0).integers((500, 400), (1700, 1200), (count, 2))
    for seed, (width, height) in enumerate(sizes.tolist()):
        write_photo(folder / f"{seed}.jpg", (width, height), seed)


def write_library(folder: Path, count: int) -> None:
    """Of 12 megapixels. Every fifth is dark, and the others are a well-lit photo with a camera's grain."""
    from PIL import Image
    from skimage import data

    folder.mkdir()
    write_photo(Path("dark.jpg"), PHONE)
    lit = np.asarray(Image.fromarray(data.stereo_motorcycle()[0]).resize(PHONE))
    grain = np.random.default_rng(0).integers(0, 8, (*lit.shape[:2], 1), np.uint8)
    Image.fromarray(lit.clip(max=247) + grain).save("lit.jpg", quality=92)
    for number in range(count):
        shutil.copy("lit.jpg" if number % 5 else "dark.jpg", folder / f"{number}.jpg")


def write_clip(file: Path, frames: int) -> None:
    """A dark pan, with new noise in every frame."""
    av, scene, random = import_module("av"), dark_photo((1920 + frames, 1080)), np.random.default_rng(0)
    with av.open(file, "w") as clip:
        stream = clip.add_stream("libx264", 30, options={"preset": "veryfast", "crf": "17"})
        stream.codec_context.width, stream.codec_context.height = 1920, 1080
        for left in range(frames):
            noisy = scene[:, left : left + 1920] + random.integers(0, 8, (1080, 1920, 1), np.uint8)
            clip.mux(stream.encode(av.VideoFrame.from_ndarray(noisy)))
        clip.mux(stream.encode())
