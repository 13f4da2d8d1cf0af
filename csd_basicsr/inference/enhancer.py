"""`Enhancer`, through which programs and the `enhance` command brighten a picture."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from csd_basicsr.errors import CSDError
from csd_basicsr.inference.engines import Device, choose_engine, load_on
from csd_basicsr.inference.pictures import Picture, through_arrays
from csd_basicsr.inference.steadying import Steadier
from csd_basicsr.inference.tiling import Adjustments, SteadyContext, run_in_tiles
from csd_basicsr.media.bit_depth import with_all_bits
from csd_basicsr.media.colour_spaces import ColourSpace, colour_space_of
from csd_basicsr.media.pixels import Pixels, check_pixels, colours_of, has_alpha
from csd_basicsr.tuning.allocator import keep_freed_memory

if TYPE_CHECKING:
    from csd_basicsr.loading import Model

type Models = Model | Sequence[Model]  # an alias is lazy, so the signature can be read without torch

MOST_RESULT_PIXELS = 2 * 10**9


class Enhancer:
    """Brightens pictures of any size. It keeps nothing between calls, so threads can share one.

    Args:
        model: The name of shipped weights, a checkpoint, a module to copy, or a list of those to run in order.
        strength: From 0, untouched, through 1, the model's own result, to 2, which doubles the shadows again.
        device: Such as "cpu" or "cuda:1". By default it is a GPU, if there is one that works.
        full_precision: Whether to use fp32 even where bf16 or fp16 would give the same picture.
        tile: The side of the pieces that run at a time. By default it is chosen for speed, and for a GPU's memory.
        network_type: The network's type, for a checkpoint that does not say what it holds and is not recognised.
        tune_allocator: Whether to have glibc keep freed memory. That is faster, and holds for the whole process.
        quick_start: Whether to run shipped weights on the CPU without importing PyTorch, even where PyTorch would be
            faster once it had started.

    Attributes:
        device: The type of the device that runs the model, such as "cpu" or "cuda".
        scale: The result's sides over the input's.
        acts_on_light: Whether every network of the model only changes the light, so that a sample of a picture's
            pixels shows what it would do to all of them.
    """

    def __init__(
        self,
        model: Models = "photo",
        *,
        strength: float = 1.0,
        device: Device | None = None,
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

        models: list[Any] = list(model) if isinstance(model, list | tuple) else [model]  # loading checks their types
        engine = choose_engine(
            models, network_type=network_type, device=device, full_precision=full_precision, quick_start=quick_start
        )
        loaded = load_on(engine, models, network_type, tile)
        self._runners = loaded.runners
        self._starts_with_ours = loaded.starts_with_ours
        # A strength above 1 raises the light of the first network that has one.
        self._light_runner = next((runner for runner in self._runners if runner.description.has_light), None)

        self.device = loaded.device_type
        self.scale = math.prod(runner.description.scale for runner in self._runners)
        self.acts_on_light = all(runner.description.has_light for runner in self._runners)
        self.strength = self._checked_strength(strength)

    def __call__(self, picture: Picture, strength: float | None = None, profile: bytes | None = None) -> Any:
        """Return the brightened picture, of the same kind as the one given. A path gives a PIL image.

        Args:
            picture: An array, a PIL image, a tensor with or without a batch, or the path of an image file.
            strength: One for this call, in the place of the constructor's.
            profile: The ICC profile of an array or tensor that is not sRGB. Images and files bring their own.
        """
        strength = self.strength if strength is None else self._checked_strength(strength)
        return self._enhance_picture(picture, strength, profile)

    def for_video(self, profile: bytes | None = None) -> Callable[[Picture, float], Any]:
        """Return a function that enhances one clip's frames, and keeps their exposure steady.

        It takes each frame in turn, with its time in seconds. `profile` is as for a call.
        """
        steadiers = [Steadier() for _ in self._runners]

        def enhance_frame(frame: Picture, seconds: float) -> Any:
            at_this_time = [partial(steadier, seconds=seconds) for steadier in steadiers]
            return self._enhance_picture(frame, self.strength, profile, at_this_time)

        return enhance_frame

    def _checked_strength(self, strength: float) -> float:
        if not 0 <= strength <= 2:
            raise CSDError(f"strength is {strength}, but must be from 0 to 2.")
        if strength > 1 and not self._light_runner:
            raise CSDError(f"strength is {strength}, but this model has no light to raise, so it ends at 1.")
        return strength

    def _enhance_picture(
        self, picture: Picture, strength: float, profile: bytes | None, steadiers: Sequence[SteadyContext] = ()
    ) -> Any:
        def enhance(pixels: Pixels, own_profile: bytes | None) -> Pixels:
            return self._enhance_array(pixels, strength, profile or own_profile, steadiers)

        return through_arrays(enhance, picture)

    def _enhance_array(
        self, picture: Pixels, strength: float, profile: bytes | None, steadiers: Sequence[SteadyContext]
    ) -> Pixels:
        """Return a new array with the picture's type and channels. A clip's frame has a steadier for each network."""
        check_pixels(picture)
        self._check_result_size(picture)
        original = _for_opencv(picture)

        # Only our networks get the tones that they were trained on. An upscaler, say, must leave the tones alone.
        pixels = original
        space = None
        if self._starts_with_ours:
            space = colour_space_of(profile)
            if not steadiers:  # a clip's dark frame would pass for one of fewer bits
                pixels = with_all_bits(original)
        gain = 2 ** max(strength - 1, 0)
        result = self._run_networks(pixels, space, gain, steadiers)

        if result.shape[2] != original.shape[2]:  # a chain has dropped the alpha, so make room for it
            result = np.concatenate([result, result[..., :1]], axis=2)
        if result.shape != original.shape:  # the model enlarges
            height, width = result.shape[:2]
            original = np.atleast_3d(cv2.resize(original, (width, height), interpolation=cv2.INTER_LINEAR))
        if strength < 1:
            result = np.atleast_3d(cv2.addWeighted(result, strength, original, 1 - strength, 0))

        result = result.reshape(result.shape[:2] + picture.shape[2:]).astype(picture.dtype, copy=False)
        if has_alpha(original):
            alpha_source = picture if picture.shape == result.shape else original  # the former has every bit
            result[..., -1] = alpha_source[..., -1]
        return result

    def _check_result_size(self, picture: Pixels) -> None:
        pixel_count = math.prod(picture.shape[:2]) * self.scale**2
        if pixel_count > MOST_RESULT_PIXELS:
            raise CSDError(
                f"The result would have {pixel_count // 10**6} megapixels; the limit is {MOST_RESULT_PIXELS // 10**6}."
            )

    def _run_networks(
        self, pixels: Pixels, space: ColourSpace | None, gain: float, steadiers: Sequence[SteadyContext]
    ) -> Pixels:
        """Run each network over the whole picture in turn, under sRGB's tone curve."""
        result = space.with_srgb_curve(pixels) if space else pixels
        final_dtype = result.dtype
        for runner, steady in zip_longest(self._runners, steadiers):
            adjustments = Adjustments(
                steady=steady,
                to_srgb=space.with_srgb_primaries if space else None,
                gain=gain if runner is self._light_runner else 1,
            )
            if runner is self._runners[-1]:
                result = run_in_tiles(runner, result, final_dtype, adjustments)
            else:  # the next network gets unrounded colours, without the alpha, which has not been filled
                result = run_in_tiles(runner, result, np.dtype(np.float32), adjustments)
                result = result[..., : colours_of(pixels)]
        return space.with_own_curve(result, pixels.dtype) if space else result


def _for_opencv(picture: Pixels) -> Pixels:
    """Return the picture as (H, W, C), in float32 or in integers of this machine's byte order."""
    dtype = np.float32 if picture.dtype.kind == "f" else picture.dtype.type
    return np.atleast_3d(picture.astype(dtype, copy=False))
