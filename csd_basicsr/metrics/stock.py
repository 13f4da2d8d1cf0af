"""The traits of BasicSR's own metrics."""

from typing import Any

from csd_basicsr.host.metric_traits import TRAITS, MetricTraits

LUMA = "the Y of BT.601 YCbCr"


def convention(options: dict[str, Any], space: str = "RGB") -> str:
    """Return the words that say how one of BasicSR's metrics is measured with these options."""
    if options.get("test_y_channel"):
        space = LUMA
    border = options.get("crop_border")
    border_cut = f"{border} px of border cut" if border else "no border cut"
    return f"{options['type']} on {space}, clamped and rounded to 8 bits, {border_cut}, mean over images"


def _niqe_convention(options: dict[str, Any]) -> str:
    space = "grey" if options.get("convert_to") == "gray" else LUMA
    return convention(options, space)


TRAITS["calculate_psnr"] = MetricTraits(
    better="higher",
    needs_reference=True,
    convention=convention,
    undefined_on_blank=True,
)
TRAITS["calculate_ssim"] = MetricTraits(
    better="higher",
    needs_reference=True,
    convention=convention,
)
TRAITS["calculate_niqe"] = MetricTraits(
    better="lower",
    needs_reference=False,
    convention=_niqe_convention,
    undefined_on=(RuntimeError, ValueError),  # it needs two blocks of 96 pixels with some texture
)
