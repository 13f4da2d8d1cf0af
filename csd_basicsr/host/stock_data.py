"""Our listing, pairing, decoding and LMDB access, for BasicSR's own data sets. `patches.py` puts them in place."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import basicsr.data
import basicsr.utils
from basicsr.data.paired_image_dataset import PairedImageDataset
from basicsr.data.single_image_dataset import SingleImageDataset
from basicsr.utils.dist_util import master_only
from basicsr.utils.file_client import LmdbBackend
from basicsr.utils.registry import DATASET_REGISTRY

from csd_basicsr.host.patches import patched
from csd_basicsr.host.stock_depths import apply_depth
from csd_basicsr.media.pixels import Pixels, to_float
from csd_basicsr.storage.images import FileImage, StoredImage, decode, is_lmdb, list_images, lmdb_key, read_lmdb
from csd_basicsr.storage.lmdb_records import LMDB_MARKER
from csd_basicsr.storage.pairs import Pair, check_images, check_pairs, pair_all
from csd_basicsr.storage.spreadsheets import read_list

LIST_KEYS = ("meta_info_file", "meta_info")  # the options under which BasicSR's data sets take a list of images


def repair_stock_datasets() -> ExitStack:
    """Have BasicSR's data sets use the functions below, until the returned stack is closed."""
    return patched("data", sys.modules[__name__])


def open_lmdbs(
    backend: LmdbBackend, db_paths: str | list[str], client_keys: str | list[str] = "default", **_flags: object
) -> None:
    """Note where each of the backend's databases is, and in those that we prepared, the key of each image's name."""
    paths = [db_paths] if isinstance(db_paths, str) else db_paths
    clients = [client_keys] if isinstance(client_keys, str) else client_keys
    backend.databases = {client: Path(path).resolve() for client, path in zip(clients, paths, strict=True)}
    backend.keys = {}
    for client, path in backend.databases.items():
        if (path / LMDB_MARKER).exists():
            for image in list_images(path):
                backend.keys[client, image.name] = lmdb_key(image.name)


def get_from_lmdb(backend: LmdbBackend, filepath: str, client_key: str) -> bytes:
    """Return an image's bytes from one of the databases that `open_lmdbs` noted."""
    key = backend.keys.get((client_key, filepath), str(filepath))
    return read_lmdb(backend.databases[client_key], key)


def decode_image(content: bytes, flag: str = "color", float32: bool = False) -> Pixels:
    """Decode a colour picture to floats as our own data sets do, and leave any other request to BasicSR."""
    if flag == "color" and float32:
        return to_float(decode(content))
    return basicsr.utils.imfrombytes(content, flag, float32)


def paired_paths(folders: Sequence[str], keys: Sequence[str], filename_tmpl: str = "{}") -> list[dict[str, str]]:
    """Pair the images of two folders or LMDBs. Return each pair as BasicSR does, by `lq_path` and `gt_path`."""
    inputs = list_images(Path(folders[0]))
    references = list_images(Path(folders[1]))
    input_key, reference_key = keys
    return [
        {f"{input_key}_path": image.path, f"{reference_key}_path": reference.path}
        for image, reference in pair_all(inputs, references, filename_tmpl)
    ]


def image_paths(folder: str, **_flags: object) -> list[str]:
    """Return the paths of the images in a folder, or their names in an LMDB."""
    return [image.path for image in list_images(Path(folder))]


def build_checked_dataset(opt: dict[str, Any]) -> Any:
    """Build a data set and check its images. A stock one would meet a bad image mid-run, or crop it without a word."""
    with _with_plain_lists(opt):
        dataset = basicsr.data.build_dataset(opt)
    if opt["io_backend"]["type"] not in ("disk", "lmdb"):
        return dataset
    if type(dataset) is PairedImageDataset:
        _check_stock_pairs(dataset, opt)
    elif type(dataset) is SingleImageDataset:
        master_only(check_images)(_images(opt, "lq", dataset.paths))
    elif not type(dataset).__module__.startswith("csd_basicsr."):  # ours check their own images
        master_only(_check_prepared_lmdbs)(opt)
    apply_depth(dataset, opt)
    return dataset


def _check_stock_pairs(dataset: PairedImageDataset, opt: dict[str, Any]) -> None:
    """Check, on rank 0, that each pair can be read and that its sizes fit each other and the crops."""
    inputs = _images(opt, "lq", [entry["lq_path"] for entry in dataset.paths])
    references = _images(opt, "gt", [entry["gt_path"] for entry in dataset.paths])
    pairs = [Pair(image, reference) for image, reference in zip(inputs, references, strict=True)]
    if opt["phase"] == "train":
        phases = [opt, *opt.get("progressive", ())]
        largest_crop = max(phase.get("gt_size", 0) for phase in phases)
        master_only(check_pairs)(pairs, opt["scale"], crop=largest_crop)
    else:
        # A reference may exceed its input by what downscaling rounds off.
        master_only(check_pairs)(pairs, opt["scale"], spare=opt["scale"] - 1)


@contextmanager
def _with_plain_lists(opt: dict[str, Any]) -> Iterator[None]:
    """Give a stock data set a tidy copy of its list of images, since it reads only plain lines."""
    is_stock = DATASET_REGISTRY.get(opt["type"]).__module__.startswith("basicsr.")
    lists = {key: opt[key] for key in LIST_KEYS if is_stock and Path(opt.get(key) or "").is_file()}
    with TemporaryDirectory() as scratch:
        try:
            for key, file in lists.items():
                opt[key] = str(Path(scratch, key))
                lines = read_list(Path(file))
                Path(opt[key]).write_text("".join(f"{line}\n" for line in lines))
            yield
        finally:
            opt.update(lists)


def _check_prepared_lmdbs(opt: dict[str, Any]) -> None:
    """Check the images of each LMDB in the options that `basicsr prepare` made."""
    roots = [Path(root) for key, root in opt.items() if key.startswith("dataroot") and isinstance(root, str)]
    for root in roots:
        if is_lmdb(root) and (root / LMDB_MARKER).exists():
            check_images(list_images(root))


def _images(opt: dict[str, Any], side: str, paths: list[str]) -> list[StoredImage]:
    """Return the images behind a stock data set's paths. `side` is "lq" or "gt"."""
    if opt["io_backend"]["type"] == "disk":
        return [FileImage(path, path, Path(path)) for path in paths]
    by_path = {image.path: image for image in list_images(Path(opt[f"dataroot_{side}"]))}
    return [by_path[path] for path in paths]
