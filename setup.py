import re
from pathlib import Path

from setuptools import find_packages, setup

EXTRAS = {
    "brisque": ["brisque>=0.2"],
    "heic": ["pillow-heif>=1"],
    "onnx": ["onnx>=1.17", "onnxscript>=0.7.2"],
    "video": ["av>=17.1"],
}
ALL_EXTRAS = [package for packages in EXTRAS.values() for package in packages]

setup(
    name="csd_basicsr",
    version=re.findall(r'__version__ = "(.+)"', Path("csd_basicsr/__init__.py").read_text())[0],
    description="Context-sensitive decomposition (CSDNet) for low-light image enhancement, as a BasicSR plugin",
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.10,<3.13",  # BasicSR 1.4.2 does not build on 3.13
    packages=[*find_packages(include=["csd_basicsr*"]), "csd_basicsr.options"],
    package_dir={"csd_basicsr.options": "options"},
    package_data={
        "csd_basicsr": ["py.typed", "report/page.html", "weights/*.*", "weights/graphs/*"],
        "csd_basicsr.options": ["*.yml", "*.csv"],
    },
    install_requires=[
        "basicsr==1.4.2",
        "filelock>=3.30",
        "huggingface-hub>=0.20",
        "imagecodecs>=2024.9.22",
        "jinja2>=3",
        "lmdb>=1.4",
        "numpy>=2",
        "onnxruntime>=1.20",
        "opencv-python>=4.13.0.90",
        "pillow>=11.3",
        "pydantic>=2.6",
        "pytorch-optimizer>=4.1.2",
        "pyyaml>=6",
        "safetensors>=0.4",
        "scipy>=1.13",
        "setuptools<81",  # TensorBoard imports pkg_resources
        "simplejpeg>=1.8",
        "spandrel>=0.4.2",
        "tabulate>=0.9",
        "tb-nightly",
        "tifffile>=2024.8.30",
        "torch>=2.6",  # before that, a crafted file could run code despite weights_only
        "torchmetrics>=1.9",
        "torchvision>=0.21",
        "tqdm>=4.60",
    ],
    extras_require={
        **EXTRAS,
        "all": ALL_EXTRAS,
        "dev": [
            *ALL_EXTRAS,
            "build",
            "hypothesis",
            "import-linter>=2.18; python_version >= '3.11'",
            "mypy",
            "playwright",
            "ptflops",
            "pytest",
            "pytest-timeout",
            "pytest-xdist",
            "ruff",
            "thop",
            "types-PyYAML",
            "types-tabulate",
            "types-tqdm",
        ],
    },
    entry_points={"console_scripts": ["basicsr = csd_basicsr.cli:main"]},
)
