import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import cv2
import numpy as np
from PIL import Image

from csd_basicsr.errors import CSDError
from csd_basicsr.inference.runner import TorchRunner
from csd_basicsr.inference.steadying import Steadier
from csd_basicsr.inference.tiling import Steady, run_in_tiles
from csd_basicsr.media.pil_modes import from_pil, plain_mode
from csd_basicsr.media.pixels import Pixels, check_pixels, colours_of
from csd_basicsr.networks.loading import Model, load_network
from csd_basicsr.tuning.devices import default_device, tried

MOST_RESULT_PIXELS = 2 * 10**9
Picture = TypeVar("Picture", Pixels, Image.Image)


class Enhancer:
    """Brightens pictures of any size. It keeps nothing between calls, so threads can share one.

    `model` and `network_type` are as in `load_network`. `strength` runs from 0, untouched, to 1. `full_precision`
    rules out bf16 and fp16. `tile` is the side of the pieces that are run at a time.
    """

    def __init__(
        self,
        model: Model | Sequence[Model] = "photo",
        *,
        strength: float = 1.0,
        device: Any = None,
        full_precision: bool = False,
        tile: int | None = None,
        network_type: str | None = None,
    ) -> None:
        if tile is not None and tile < 1:
            raise CSDError(f"tile is {tile}, but must be 1 or more.")
        self.strength, self.device = _checked(strength), default_device() if device is None else tried(device)
        networks = load_network(model, network_type).parts()
        self._runners = [TorchRunner(network, self.device, full_precision, tile) for network in networks]

    def __call__(self, picture: Picture, strength: float | None = None) -> Picture:
        """A PIL image, or an RGB or grey array with or without alpha: uint8, uint16, or float in 0..1."""
        strength = self.strength if strength is None else _checked(strength)
        if not isinstance(picture, Image.Image):
            return self._enhance(picture, strength, [None] * len(self._runners))
        plain = plain_mode(picture)
        enhanced = Image.fromarray(self(from_pil(plain), strength))
        enhanced.info = plain.info.copy()
        return enhanced

    def for_video(self) -> Callable[[Pixels, float], Pixels]:
        """A function of one clip's frames, each with its time in seconds, that keeps their exposure steady."""
        steadiers = [Steadier() for _ in self._runners]
        return lambda frame, seconds: self._enhance(
            frame, self.strength, [partial(steadier, seconds=seconds) for steadier in steadiers]
        )

    def _enhance(self, picture: Pixels, strength: float, steadiers: Sequence[Steady | None]) -> Pixels:
        if not isinstance(picture, np.ndarray):
            raise CSDError(f"Expected a NumPy array or a PIL image, got {type(picture).__name__}.")
        check_pixels(picture)
        scale = math.prod(runner.description.scale for runner in self._runners)
        if (pixels := math.prod(picture.shape[:2]) * scale**2) > MOST_RESULT_PIXELS:
            raise CSDError(
                f"The result would have {pixels // 10**6} megapixels; the limit is {MOST_RESULT_PIXELS // 10**6}."
            )
        dtype = np.dtype(np.float32 if picture.dtype.kind == "f" else picture.dtype.type)  # what OpenCV takes
        result = original = np.atleast_3d(picture.astype(dtype, copy=False))
        colours = colours_of(original)
        for runner, steady in zip(self._runners, steadiers, strict=True):
            is_last = runner is self._runners[-1]
            result = run_in_tiles(runner, result, dtype if is_last else np.dtype(np.float32), steady)
            if not is_last:
                result = result[..., :colours]
        if result.shape[2] != original.shape[2]:
            result = np.concatenate([result, result[..., :1]], axis=2)
        if result.shape != original.shape:
            original = np.atleast_3d(cv2.resize(original, result.shape[1::-1], interpolation=cv2.INTER_LINEAR))
        if strength < 1:
            result = np.atleast_3d(cv2.addWeighted(result, strength, original, 1 - strength, 0))
        result = result.reshape(result.shape[:2] + picture.shape[2:]).astype(picture.dtype, copy=False)
        if original.shape[2] > colours:
            result[..., -1] = (picture if picture.shape == result.shape else original)[..., -1]
        return result


def _checked(strength: float) -> float:
    if not 0 <= strength <= 1:
        raise CSDError(f"strength is {strength}, but must be from 0 to 1.")
    return strength
