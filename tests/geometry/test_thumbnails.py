import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from csd_basicsr.geometry.thumbnails_torch import to_thumbnail

sizes = st.tuples(st.integers(1, 130), st.integers(1, 130))


@given(sizes, st.integers(1, 4))
def test_a_thumbnail_does_not_depend_on_the_size(size, factor):
    image = torch.rand(1, 3, *size, generator=torch.Generator().manual_seed(0))
    enlarged = image.repeat_interleave(factor, 2).repeat_interleave(factor, 3)
    assert torch.allclose(to_thumbnail(image), to_thumbnail(enlarged), atol=1e-4)
    assert to_thumbnail(image).mean().item() == pytest.approx(image.mean().item(), abs=1e-4)
