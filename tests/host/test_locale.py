"""Accented text in an option file, under a locale that is forced to ASCII."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import write_pairs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a file's name does not follow the locale")
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
PROGRAM = """
from csd_basicsr.cli import main
print([main(["test", "-opt", file]) for file in ("paths.yml", "inner.yml", "text.yml")])
"""
OPTIONS = """
name: run{0}
model_type: CSDNetModel
num_gpu: 0
plugins: [mine{0}.py]
datasets:
  test: {{name: set{0}, type: CSDPairedDataset, dataroot_lq: low{0}, dataroot_gt: high, optional: true}}
path: {{pretrain_network_g: lite-lol{0}}}
network_g: {{type: LiteCSDNet}}
val: {{suffix: x{0}, metrics: {{qualité: {{type: calculate_psnr, crop_border: 0}}}}}}  # café
"""


def test_text_is_printed_and_what_would_name_a_file_is_refused_with_the_remedy(basicsr):
    write_pairs(".", 1)
    Path("mine.py").touch()
    Path("text.yml").write_text(OPTIONS.format(""), "utf-8")
    Path("paths.yml").write_text(OPTIONS.format("é"), "utf-8")
    Path("inner.yml").write_text(OPTIONS.format("é").replace("runé", "run"), "utf-8")
    ran = subprocess.run([sys.executable, "-c", PROGRAM], env=os.environ | ASCII, capture_output=True, text=True)
    assert ran.stdout.endswith("[1, 1, 0]\n") and r"qualit\xe9" in ran.stdout, ran.stderr
    refused = {line.split(": ")[1].split(" = ")[0] for line in ran.stderr.splitlines() if "set PYTHONUTF8=1" in line}
    in_sections = {"datasets:test:name", "datasets:test:dataroot_lq", "path:pretrain_network_g", "val:suffix"}
    assert refused == {"name", "plugins", *in_sections}
