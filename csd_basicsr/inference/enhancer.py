import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from csd_basicsr.errors import CSDError
from csd_basicsr.inference import engines
from csd_basicsr.inference.pictures import through_arrays
from csd_basicsr.inference.steadying import Steadier
from csd_basicsr.inference.tiling import Steady, Treatment, run_in_tiles
from csd_basicsr.media.bit_depth import with_all_bits
from csd_basicsr.media.encodings import ColourSpace, colour_space_of
from csd_basicsr.media.pixels import Pixels, check_pixels, colours_of
from csd_basicsr.tuning.allocator import keep_freed_memory

if TYPE_CHECKING:
    from csd_basicsr.loading import Model

type Models = Model | Sequence[Model]  # an alias is lazy, so the signature can be read without torch

MOST_RESULT_PIXELS = 2 * 10**9


class Enhancer:
    """Brightens pictures of any size. It keeps nothing between calls, so threads can share one.

    `model` and `network_type` are as in `load_network`. `strength` runs from 0, untouched, through 1 to 2, which
    doubles the shadows again. `full_precision` rules out bf16 and fp16. `tile` is the side of the pieces that are run
    at a time. `tune_allocator` has glibc keep freed memory, which is faster, and holds for the whole process.
    `quick_start` runs shipped weights on the CPU without importing PyTorch, even where that would run faster.
    """

    def __init__(
        self,
        model: Models = "photo",
        *,
        strength: float = 1.0,
        device: Any = None,
        full_precision: bool = False,
        tile: int | None = None,
        network_type: str | None = None,
        tune_allocator: bool = True,
        quick_start: bool = False,
    ) -> None:
        if tile is not None and tile < 1:
            raise CSDError(f"tile is {tile}, but must be 1 or more.")
        if tune_allocator:
            keep_freed_memory()
        models: list[Any] = list(model) if isinstance(model, list | tuple) else [model]
        if not network_type and engines.has_graphs(models, device, quick_start):
            engine = engines.with_graphs(models, tile)
        else:
            engine = engines.with_torch(models, network_type, device, full_precision, tile)
        self._runners, self.device, self._starts_with_ours = engine  # an upscaler, say, must leave the tones alone
        self._with_light = next((runner for runner in self._runners if runner.description.has_light), None)
        self.acts_on_light = all(runner.description.has_light for runner in self._runners)
        self.scale = math.prod(runner.description.scale for runner in self._runners)
        self.strength = self._checked(strength)

    def __call__(self, picture: Any, strength: float | None = None, profile: bytes | None = None) -> Any:
        """An array, a PIL image, or a tensor with or without a batch gives the same kind. A path gives a PIL image.

        `profile` is the ICC profile of an array or tensor that is not sRGB. The others bring their own.
        """
        strength = self.strength if strength is None else self._checked(strength)
        return through_arrays(lambda pixels, own: self._enhance(pixels, strength, profile or own), picture)

    def for_video(self, profile: bytes | None = None) -> Callable[[Any, float], Any]:
        """A function of one clip's frames, each with its time in seconds, that keeps their exposure steady."""
        steadiers = [Steadier() for _ in self._runners]

        def enhance(frame: Any, seconds: float) -> Any:
            now = [partial(steadier, seconds=seconds) for steadier in steadiers]
            return through_arrays(lambda pixels, own: self._enhance(pixels, self.strength, profile or own, now), frame)

        return enhance

    def _checked(self, strength: float) -> float:
        if not 0 <= strength <= 2:
            raise CSDError(f"strength is {strength}, but must be from 0 to 2.")
        if strength > 1 and not self._with_light:
            raise CSDError(f"strength is {strength}, but this model has no light to raise, so it ends at 1.")
        return strength

    def _enhance(
        self, picture: Pixels, strength: float, profile: bytes | None, steadiers: Sequence[Steady] = ()
    ) -> Pixels:
        check_pixels(picture)
        if (pixels := math.prod(picture.shape[:2]) * self.scale**2) > MOST_RESULT_PIXELS:
            raise CSDError(
                f"The result would have {pixels // 10**6} megapixels; the limit is {MOST_RESULT_PIXELS // 10**6}."
            )
        dtype = np.dtype(np.float32 if picture.dtype.kind == "f" else picture.dtype.type)  # what OpenCV takes
        original = np.atleast_3d(picture.astype(dtype, copy=False))
        colours, gain = colours_of(original), 2 ** max(strength - 1, 0)
        is_still = not steadiers  # a clip's dark frame would pass for one of fewer bits
        result = with_all_bits(original) if self._starts_with_ours and is_still else original
        result = self._run(result, colour_space_of(profile) if self._starts_with_ours else None, gain, steadiers)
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

    def _run(self, pixels: Pixels, space: ColourSpace | None, gain: float, steadiers: Sequence[Steady]) -> Pixels:
        result = fed = space.with_srgb_curve(pixels) if space else pixels
        for runner, steady in zip_longest(self._runners, steadiers):
            is_last = runner is self._runners[-1]
            treatment = Treatment(steady, space.as_seen if space else None, gain if runner is self._with_light else 1)
            result = run_in_tiles(runner, result, fed.dtype if is_last else np.dtype(np.float32), treatment)
            if not is_last:
                result = result[..., : colours_of(pixels)]
        return space.with_own_curve(result, pixels.dtype) if space else result
