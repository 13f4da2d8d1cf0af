"""Checking the `datasets` section."""

from pathlib import Path

from basicsr.utils import FileClient
from basicsr.utils.registry import ARCH_REGISTRY, DATASET_REGISTRY, LOSS_REGISTRY, MODEL_REGISTRY

from csd_basicsr.host.further_losses import suits_any_key
from csd_basicsr.host.loss_inputs import takes_target
from csd_basicsr.host.options import schema
from csd_basicsr.host.options.components import look_up
from csd_basicsr.host.options.declarations import dataset_rules, words_in_source
from csd_basicsr.host.options.option_file import Keys
from csd_basicsr.host.options.problems import Problems
from csd_basicsr.host.options.sections import check_section
from csd_basicsr.host.options.values import SectionDict, can_be_in_a_path
from csd_basicsr.host.signatures import parameters_of
from csd_basicsr.networks.catalogue import GENERATORS
from csd_basicsr.paths import user_path

LOCAL_BACKENDS = ("disk", "lmdb")  # the only ones that our own data sets read from
INPUT_CHANNEL_KEYS = ("num_in_ch", "in_chans")  # what BasicSR's networks call their number of input channels
RGB_CHANNELS = 3


def is_absent(section: SectionDict) -> bool:
    """Say whether a data set is marked `optional`, and its inputs are not on this machine."""
    if not section.get("optional"):
        return False
    inputs = str(section.get("dataroot_lq"))
    return can_be_in_a_path(inputs) and not user_path(inputs).exists()


def check_datasets(problems: Problems, options: SectionDict, is_train: bool) -> None:
    """Check every data set, after dropping those that are switched off."""
    datasets = _datasets_in_use(options)
    options["datasets"] = datasets
    if is_train and "train" not in datasets:
        problems.add(("datasets", "train"), None, "is required")
    if not is_train and not datasets:
        problems.add(("datasets", "test"), None, "is required")

    scored_phases = ("val",) if is_train else ("val", "test")
    scored_names = []
    for phase, section in datasets.items():
        keys = ("datasets", phase)
        if phase.split("_")[0] in scored_phases:
            name = str(section.get("name"))
            if name in scored_names:
                problems.add((*keys, "name"), name, "is another data set's too, so their results would mix")
            scored_names.append(name)
        elif not is_train:
            problems.add(keys, None, "should be called test or test_2")
        elif phase != "train":
            problems.add(keys, None, "should be called train, val or val_2")
        _check_dataset(problems, keys, section, options)

    if datasets and all(is_absent(section) for section in datasets.values()):
        problems.add(("datasets",), None, f"none of {', '.join(sorted(scored_names))} is prepared")


def _datasets_in_use(options: SectionDict) -> dict[str, SectionDict]:
    """Return the data sets that are not empty. Validation sets count only if there is a `val` section."""
    datasets = {phase: section for phase, section in options["datasets"].items() if section}
    if "val" in options:
        return datasets
    return {phase: section for phase, section in datasets.items() if not phase.startswith("val")}


def _check_dataset(problems: Problems, keys: Keys, section: SectionDict, options: SectionDict) -> None:
    """Check one data set's keys, and that it suits the network and the losses."""
    dataset = look_up(problems, (*keys, "type"), section.get("type"), DATASET_REGISTRY)
    if not dataset:
        return
    is_train = keys[-1] == "train"
    is_only_for_training = hasattr(dataset, "declared_options") and "val" not in dataset.declared_options
    if is_only_for_training and not is_train:
        problems.add((*keys, "type"), section["type"], "draws at random, so it is only for training")
        return

    common = schema.TrainingDataset if is_train else schema.Dataset
    own = dataset_rules(dataset, is_train)
    guessed = words_in_source(dataset)
    paths_must_exist = _is_local(section) and not is_absent(section)
    if check_section(problems, keys, section, common, own, guessed, paths_must_exist):
        _check_backend(problems, keys, section, dataset)

    if section.get("color") == "y" and _takes_rgb(options["network_g"]):
        problems.add((*keys, "color"), "y", "gives one channel, but network_g takes the three of RGB")
    if is_train and getattr(dataset, "is_unpaired", False):
        _check_losses_suit_unpaired_data(problems, options)


def _is_local(section: SectionDict) -> bool:
    """Say whether a data set's paths are of this machine, and not of a server such as memcached."""
    backend = section.get("io_backend")
    return not isinstance(backend, dict) or backend.get("type") in LOCAL_BACKENDS


def _check_backend(problems: Problems, keys: Keys, section: SectionDict, dataset: type) -> None:
    """Fill in `io_backend` from the name of the data's folder, and check that the class can read from it."""
    root = Path(str(section.get("dataroot_gt") or section.get("dataroot_lq")))
    default = "lmdb" if root.suffix == ".lmdb" else "disk"
    backend = section.setdefault("io_backend", {"type": default})

    is_ours = hasattr(dataset, "declared_options")
    supported = dict.fromkeys(LOCAL_BACKENDS, True) if is_ours else FileClient._backends
    look_up(problems, (*keys, "io_backend", "type"), backend.get("type"), supported)


def _check_losses_suit_unpaired_data(problems: Problems, options: SectionDict) -> None:
    """Refuse each loss that needs a reference, unless the model itself is made for unpaired data."""
    model = MODEL_REGISTRY.get(options["model_type"])
    if getattr(model, "is_unpaired", False):
        return
    train = options.get("train") or {}
    for key, loss in train.items():
        if key.endswith("_opt") and key != "perceptual_opt" and _needs_reference(loss):
            problems.add(("train", key), None, "would compare each result with an unrelated photo")


def _needs_reference(loss: SectionDict) -> bool:
    """Say whether a loss compares the result with its reference. An unknown loss is taken to do so."""
    if not suits_any_key(loss):
        return False
    name = str(loss.get("type"))
    return name not in LOSS_REGISTRY or takes_target(LOSS_REGISTRY.get(name))


def _takes_rgb(network: SectionDict) -> bool:
    """Say whether a network is known to take three channels."""
    name = str(network.get("type"))
    if name in GENERATORS:
        return True
    if name not in ARCH_REGISTRY:
        return False
    parameters = parameters_of(ARCH_REGISTRY.get(name))
    channel_counts = [network.get(key, parameters[key].default) for key in INPUT_CHANNEL_KEYS if key in parameters]
    return RGB_CHANNELS in channel_counts
