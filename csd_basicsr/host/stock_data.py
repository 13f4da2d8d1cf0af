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
from basicsr.utils.registry import DATASET_REGISTRY

from csd_basicsr.host.patches import patched
from csd_basicsr.host.stock_depths import apply_depth
from csd_basicsr.media.pixels import Pixels, to_float
from csd_basicsr.storage.images import FileImage, StoredImage, decode, is_lmdb, list_images, lmdb_key, read_lmdb
from csd_basicsr.storage.lmdb_records import LMDB_MARKER
from csd_basicsr.storage.pairs import Pair, check_images, check_pairs, pair_all
from csd_basicsr.storage.spreadsheets import read_list

LIST_KEYS = ("meta_info_file", "meta_info")


def repair_stock_datasets() -> ExitStack:
    return patched("data", sys.modules[__name__])


def open_lmdbs(backend: Any, db_paths: Any, client_keys: Any = "default", **_flags: Any) -> None:
    paths, clients = ([value] if isinstance(value, str) else value for value in (db_paths, client_keys))
    backend.databases = {client: Path(path).resolve() for client, path in zip(clients, paths, strict=True)}
    ours = {client: list_images(path) for client, path in backend.databases.items() if (path / LMDB_MARKER).exists()}
    backend.keys = {(client, image.name): lmdb_key(image.name) for client in ours for image in ours[client]}


def get_from_lmdb(backend: Any, filepath: str, client_key: str) -> bytes:
    return read_lmdb(backend.databases[client_key], backend.keys.get((client_key, filepath), str(filepath)))


def decode_image(content: bytes, flag: str = "color", float32: bool = False) -> Pixels:
    if flag == "color" and float32:
        return to_float(decode(content))
    return basicsr.utils.imfrombytes(content, flag, float32)


def paired_paths(folders: Sequence[str], keys: Sequence[str], filename_tmpl: str = "{}") -> list[dict[str, str]]:
    pairs = pair_all(list_images(Path(folders[0])), list_images(Path(folders[1])), filename_tmpl)
    return [{f"{key}_path": image.path for key, image in zip(keys, pair, strict=True)} for pair in pairs]


def image_paths(folder: str, **_flags: Any) -> list[str]:
    return [image.path for image in list_images(Path(folder))]


def build_checked_dataset(opt: dict[str, Any]) -> Any:
    """Build a data set. The stock ones would meet a bad image mid-run, or crop a wrong reference without a word."""
    with _with_plain_lists(opt):
        dataset = basicsr.data.build_dataset(opt)
    if opt["io_backend"]["type"] not in ("disk", "lmdb"):
        return dataset
    if type(dataset) is PairedImageDataset:
        lows, highs = (_images(opt, side, [entry[f"{side}_path"] for entry in dataset.paths]) for side in ("lq", "gt"))
        limits = {"spare": opt["scale"] - 1}
        if opt["phase"] == "train":
            limits = {"crop": max(phase.get("gt_size", 0) for phase in (opt, *opt.get("progressive", ())))}
        master_only(check_pairs)(list(map(Pair, lows, highs, strict=True)), opt["scale"], **limits)
    elif type(dataset) is SingleImageDataset:
        master_only(check_images)(_images(opt, "lq", dataset.paths))
    elif not type(dataset).__module__.startswith("csd_basicsr."):  # ours check their own images
        master_only(_check_prepared_lmdbs)(opt)
    apply_depth(dataset, opt)
    return dataset


@contextmanager
def _with_plain_lists(opt: dict[str, Any]) -> Iterator[None]:
    """Give a stock data set a tidy copy of its list of images, since it reads only plain lines."""
    is_stock = DATASET_REGISTRY.get(opt["type"]).__module__.startswith("basicsr.")
    lists = {key: opt[key] for key in LIST_KEYS if is_stock and Path(opt.get(key) or "").is_file()}
    with TemporaryDirectory() as scratch:
        try:
            for key, file in lists.items():
                opt[key] = str(Path(scratch, key))
                Path(opt[key]).write_text("".join(f"{line}\n" for line in read_list(Path(file))))
            yield
        finally:
            opt.update(lists)


def _check_prepared_lmdbs(opt: dict[str, Any]) -> None:
    roots = [Path(root) for key, root in opt.items() if key.startswith("dataroot") and isinstance(root, str)]
    for root in roots:
        if is_lmdb(root) and (root / LMDB_MARKER).exists():
            check_images(list_images(root))


def _images(opt: dict[str, Any], side: str, paths: list[str]) -> list[StoredImage]:
    if opt["io_backend"]["type"] == "disk":
        return [FileImage(path, path, Path(path)) for path in paths]
    by_path = {image.path: image for image in list_images(Path(opt[f"dataroot_{side}"]))}
    return [by_path[path] for path in paths]
