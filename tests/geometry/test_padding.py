import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from csd_basicsr.geometry.padding import pad_pixels
from csd_basicsr.geometry.padding_torch import crop_to, pad_to

sides = st.integers(1, 40)


@given(sides, sides, st.integers(0, 50), st.integers(0, 50))
def test_padding_is_numpys_reflection(height, width, more_rows, more_columns):
    image = torch.arange(height * width).reshape(1, 1, height, width)
    padded = pad_to(image, height + more_rows, width + more_columns)
    margins = [(extra // 2, extra - extra // 2) for extra in (0, 0, more_rows, more_columns)]
    np.testing.assert_array_equal(padded, np.pad(image, margins, mode="reflect"))
    assert torch.equal(crop_to(padded, height, width), image)


@given(sides, sides, st.integers(0, 50), st.integers(0, 50), st.integers(1, 4))
def test_an_array_is_padded_as_a_tensor_is(height, width, more_rows, more_columns, channels):
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, channels), np.uint8)
    size = height + more_rows, width + more_columns
    expected = pad_to(torch.from_numpy(pixels).permute(2, 0, 1)[None], *size)[0].permute(1, 2, 0)
    np.testing.assert_array_equal(pad_pixels(pixels, *size), expected)
