import math
import re

import pytest
from basicsr.utils.registry import METRIC_REGISTRY
from support import scene

from csd_basicsr.host.metric_traits import TRAITS, MetricTraits, traits_of
from csd_basicsr.metrics.gt_mean import csd_psnr_gt_mean, csd_ssim_gt_mean


@pytest.mark.usefixtures("lol")
def test_gt_mean_scores_ignore_a_change_of_exposure_and_say_so(basicsr):
    reference = scene(0) // 2 * 2
    assert csd_psnr_gt_mean(reference // 2, reference) == math.inf
    assert csd_ssim_gt_mean(reference // 2, reference) == pytest.approx(1)
    assert math.isfinite(csd_psnr_gt_mean(0 * reference, reference))
    basicsr.train()
    told = basicsr.test("val:metrics:fair={type: csd_psnr_gt_mean, crop_border: 2, test_y_channel: true}").out
    assert "psnr: calculate_psnr on RGB, clamped and rounded to 8 bits, no border cut, mean over images\n" in told
    assert re.search(r"fair: csd_psnr_gt_mean on the Y .* 2 px of border cut.*reference's mean grey", told)


def test_each_of_our_metrics_and_basicsrs_declares_its_traits():
    ours = {name for name, metric in METRIC_REGISTRY if metric.__module__.startswith("csd_basicsr")}
    assert ours | {"calculate_psnr", "calculate_ssim", "calculate_niqe"} == TRAITS.keys()
    assert traits_of("calculate_niqe")[:2] == ("lower", False) and traits_of("csd_ssim_gt_mean")[:2] == ("higher", True)


def test_a_declaration_overrules_what_a_name_suggests(monkeypatch):
    def my_lpips(img, img2):
        return 0

    monkeypatch.setitem(METRIC_REGISTRY._obj_map, "my_lpips", my_lpips)
    assert traits_of("my_lpips")[:2] == ("lower", True)
    monkeypatch.setitem(TRAITS, "my_lpips", MetricTraits("higher", False, str))
    assert traits_of("my_lpips")[:2] == ("higher", False)
