"""The traits of BasicSR's own metrics."""

from typing import Any

from csd_basicsr.host.metric_traits import TRAITS, MetricTraits

LUMA = "the Y of BT.601 YCbCr"


def convention(options: dict[str, Any], space: str = "RGB") -> str:
    edge = f"{border} px of border cut" if (border := options.get("crop_border")) else "no border cut"
    space = LUMA if options.get("test_y_channel") else space
    return f"{options['type']} on {space}, clamped and rounded to 8 bits, {edge}, mean over images"


TRAITS["calculate_psnr"] = MetricTraits("higher", True, convention, needs_picture=True)
TRAITS["calculate_ssim"] = MetricTraits("higher", True, convention)
TRAITS["calculate_niqe"] = MetricTraits(
    better="lower",
    needs_reference=False,
    convention=lambda options: convention(options, "grey" if options.get("convert_to") == "gray" else LUMA),
    undefined_on=(RuntimeError, ValueError),  # it needs two blocks of 96 pixels with some texture
)
