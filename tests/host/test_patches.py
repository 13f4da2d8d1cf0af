import gc
import re
from pkgutil import resolve_name

import basicsr.test
import basicsr.train  # noqa: F401  # the patches apply to imported modules
import pytest
from basicsr.metrics import psnr_ssim
from basicsr.models.base_model import BaseModel
from basicsr.utils import registry
from support import ROOT

from csd_basicsr.host import clip_scores, legacy_weights, patches, ssim, stock_data
from csd_basicsr.host.model import HostModel
from csd_basicsr.host.pipeline import Pipeline
from csd_basicsr.host.scorecard import Scorecard
from csd_basicsr.host.temporary import temporary_attribute

PROVIDERS = {
    "pipeline": Pipeline,
    "data": stock_data,
    "weights": legacy_weights,
    "metrics": ssim,
    "validation": Scorecard,
    "clips": clip_scores,
}
OF_PYTHON = {"__annotate_func__", "__annotations_cache__"}
HOST_SOURCE = "".join(file.read_text() for file in (ROOT / "csd_basicsr/host").rglob("*.py"))


@pytest.mark.parametrize("group", patches.PATCHES)
def test_basicsr_has_every_target_and_gets_it_back(group):
    for entry in patches.PATCHES[group]:
        names = patches.targets(entry)
        assert names and entry.reason, entry
        originals = list(map(resolve_name, names))
        with patches.patched(group, PROVIDERS[group]):
            assert set(map(resolve_name, names)) == {getattr(PROVIDERS[group], entry.replacement)}
        assert list(map(resolve_name, names)) == originals


def test_basicsr_has_every_method_that_we_correct():
    ours = {name for base in HostModel.__mro__[: HostModel.__mro__.index(BaseModel)] for name in vars(base)}
    added = {
        "check_loss",
        "connect_losses",
        "optimizer_for_loss",
        "warmed_up_decay",
        "reads_views",
        "run_folder",
        "unchecked_loss",
        "iteration",
        "_finite_weights",
        "_validate_images",
        "_validate_clips",
        "_run_validation_loop",
        "_refuse_image_options",
        "_final_mean",
        "_chooses_best_checkpoint",
        "_write_scores",
        "multiply_adds",
    }
    assert {name for name in ours if not hasattr(BaseModel, name)} - OF_PYTHON == added


def test_nothing_is_patched_outside_the_table():
    assert not re.search(r"patch[.\w]*\(\s*f?\"?basicsr", HOST_SOURCE)
    assert not re.search(r"(setattr|temporary_attribute)\(\s*basicsr|unittest", HOST_SOURCE)


def test_patches_stay_if_their_stack_is_dropped():
    """A loader's worker applies them for the rest of its life."""
    [name] = patches.targets(patches.PATCHES["metrics"][0])
    with temporary_attribute(psnr_ssim, "_ssim", None):
        patches.patched("metrics", ssim)
        gc.collect()
        assert resolve_name(name) is ssim.channel_ssim


def test_host_names_none_of_our_classes():
    every = (entry for name, table in vars(registry).items() if name.endswith("_REGISTRY") for entry in table)
    ours = [name for name, value in every if value.__module__.startswith("csd_basicsr")]
    assert len(ours) > 15 and [name for name in (*ours, "CSDLinearDecayLR") if name in HOST_SOURCE] == []
