import subprocess
import sys
from pathlib import Path

import pytest
from support import OPTIONS, ROOT, start_training

from csd_basicsr.plugin import BUNDLE

REGISTERED = """
from basicsr.utils.registry import *
assert all(name in ARCH_REGISTRY for name in ("CSDNet", "CSDGAN", "LiteCSDNet", "FastCSDNet", "MSRResNet"))
assert "CSDNetModel" in MODEL_REGISTRY and "CSDPairedDataset" in DATASET_REGISTRY
assert all(f"CSD{name}Loss" in LOSS_REGISTRY for name in ("Pixel", "Perceptual", "Illumination"))
"""


def python(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_import_and_the_help_load_nothing_heavy():
    program = """
import contextlib, sys, csd_basicsr.cli
with contextlib.suppress(SystemExit):
    csd_basicsr.cli.main(["train", "--help"])
print(sorted({"torch", "basicsr", "numpy"} & sys.modules.keys()))
"""
    assert python(program).endswith("[]\n")


def test_the_report_and_prepare_need_neither_torch_nor_basicsr(basicsr, lol):
    basicsr.test("path:pretrain_network_g=lite-lol")
    program = """
import sys
from csd_basicsr.cli import main
assert main(["report", "results/run"]) == 0
assert main(["prepare", "lol", "LOLdataset", "-o", "again"]) == 0
assert not {"torch", "basicsr"} & sys.modules.keys()
"""
    python(program)
    assert "data:image/jpeg" in Path("report.html").read_text("utf-8")


def test_each_package_has_its_folder_of_tests():
    packages = {path.parent.name for path in ROOT.glob("csd_basicsr/*/__init__.py")}
    assert packages == {path.parent.name for path in ROOT.glob("tests/*/test_*.py")}


def test_loading_a_network_needs_no_basicsr(releases):
    program = f"import csd_basicsr, sys; csd_basicsr.load_network({str(releases['LiteCSDNet'])!r})"
    assert python(program + "; print('basicsr' in sys.modules)") == "False\n"


@pytest.mark.parametrize(
    "first",
    [
        "import csd_basicsr, importlib.util; importlib.util.find_spec('basicsr')",
        "import csd_basicsr.host.model",
        "import csd_basicsr.losses.vgg",
        # A user's own BasicSR first, with the work-around that its users know.
        f"import sys; sys.path.append({str(BUNDLE)!r})\n"
        "import torchvision.transforms.functional as f; sys.modules[f.__name__ + '_tensor'] = f\n"
        "import basicsr, csd_basicsr",
    ],
)
def test_the_registries_fill_in_any_order_of_imports(first):
    assert python(f"{first}\n{REGISTERED}\nprint('registered')") == "registered\n"


@pytest.mark.parametrize("installed_by", ["sys.path.append('mine')", "sys.meta_path.append(Editable)"])
def test_a_users_own_basicsr_wins(installed_by, basicsr):
    Path("mine/basicsr").mkdir(parents=True)
    Path("mine/basicsr/__init__.py").touch()
    program = f"""
import sys, csd_basicsr, importlib.machinery, importlib.util
class Editable:
    find_spec = lambda name, *_: importlib.machinery.PathFinder.find_spec(name, ["mine"])
{installed_by}
print(importlib.util.find_spec("basicsr").origin)
"""
    assert python(program).strip().endswith("mine/basicsr/__init__.py")


def test_a_folder_that_is_only_called_basicsr_does_not(basicsr):
    Path("basicsr").mkdir()
    origin = python("import csd_basicsr, importlib.util; print(importlib.util.find_spec('basicsr').origin)")
    assert Path(origin.strip()) == BUNDLE / "basicsr/__init__.py"


def test_a_command_ends_with_its_own_last_word(basicsr, lol):
    assert start_training("train:optim_g:lr=fast").wait() == 1
    assert "train:optim_g:lr" in Path("process.log").read_text().splitlines()[-1]


def test_options_are_copied_but_never_over_a_users_own(basicsr):
    Path("options").mkdir()
    (mine := Path("options/train_csdnet_lol.yml")).write_text("mine")
    basicsr("options")
    assert mine.read_text() == "mine"
    assert {path.name for path in Path("options").iterdir()} == {path.name for path in OPTIONS.glob("*.[yc][ms][lv]")}
