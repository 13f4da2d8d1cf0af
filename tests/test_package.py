import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support import OPTIONS, ROOT

from csd_basicsr.weights import SHIPPED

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
        # BasicSR first, with the work-around that its users know.
        "import sys, torchvision.transforms.functional as f; sys.modules[f.__name__ + '_tensor'] = f\n"
        "import basicsr, csd_basicsr",
    ],
)
def test_the_registries_fill_in_any_order_of_imports(first):
    assert python(f"{first}\n{REGISTERED}\nprint('registered')") == "registered\n"


def test_the_wheel_holds_every_module_and_option_file(tmp_path):
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=lambda folder, names: unshipped(Path(folder), names))
    subprocess.run([sys.executable, "-m", "build", "-nx", "-o", tmp_path, source], check=True, capture_output=True)
    wanted = {path.relative_to(ROOT).as_posix() for path in (ROOT / "csd_basicsr").rglob("*.py")}
    wanted |= {f"csd_basicsr/options/{path.name}" for path in OPTIONS.glob("*.[yc][ms][lv]")}
    wanted |= {f"csd_basicsr/weights/{name}{suffix}" for name in SHIPPED for suffix in (".pth", ".json")}
    wanted |= {f"csd_basicsr/weights/graphs/{name}.tile.onnx" for name in SHIPPED}
    wanted.add("csd_basicsr/report/page.html")
    assert wanted <= set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())


def unshipped(folder, names):
    shipped = {"csd_basicsr", "options", "setup.py", "pyproject.toml", "README.md", "LICENSE"}
    return set(names) - shipped if folder == ROOT else {"__pycache__"}


def test_options_are_copied_but_never_over_a_users_own(basicsr):
    Path("options").mkdir()
    (mine := Path("options/train_csdnet_lol.yml")).write_text("mine")
    basicsr("options")
    assert mine.read_text() == "mine"
    assert {path.name for path in Path("options").iterdir()} == {path.name for path in OPTIONS.glob("*.[yc][ms][lv]")}
