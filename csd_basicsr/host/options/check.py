"""Checking a whole option file before any work, and filling in its defaults."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from basicsr.utils import FileClient
from basicsr.utils.registry import ARCH_REGISTRY, DATASET_REGISTRY, LOSS_REGISTRY, METRIC_REGISTRY, MODEL_REGISTRY
from pydantic import ValidationError

from csd_basicsr.errors import CSDError
from csd_basicsr.host.optimisation import OPTIMIZERS, SCHEDULERS
from csd_basicsr.host.options import schema
from csd_basicsr.host.options.components import check_component, look_up
from csd_basicsr.host.options.file import Keys, OptionFile
from csd_basicsr.host.options.plugins import import_plugin
from csd_basicsr.host.options.problems import Problems, nearest
from csd_basicsr.host.options.reflection import words_in_source

TWO_SIDED_DATASETS = ("CSDPairedDataset", "CSDUnpairedDataset", "PairedImageDataset")


def is_absent(dataset: dict[str, Any]) -> bool:
    """Whether it is marked `optional`, and its inputs are not on this machine."""
    return bool(dataset.get("optional")) and not Path(str(dataset.get("dataroot_lq"))).expanduser().exists()


class Checker:
    """Changes the file's options in place, or raises one error that lists every problem."""

    def __init__(self, file: OptionFile, is_train: bool) -> None:
        self.file, self.options, self.is_train = file, file.options, is_train
        self.problems = Problems(file)

    def check(self) -> None:
        options = self.options
        self._import_plugins()
        model = look_up(self.problems, ("model_type",), options.get("model_type"), MODEL_REGISTRY)
        self.model_words = words_in_source(model) if model else frozenset()
        # BasicSR's source mentions ema_decay, say, which must not make that key valid outside its own section.
        own_words = words_in_source(model, skipping=("basicsr", "csd_basicsr")) if model else frozenset()
        self.model_words -= schema.MODEL_KEYS - schema.CLASS_KEYS - own_words
        for key in self.file.anchor_holders - schema.Top.model_fields.keys():
            if key not in self.model_words:
                del options[key]
        networks = [
            key for key in options if key == "network_g" or (key.startswith("network_") and key in self.model_words)
        ]
        top_is_sound = self._section((), options, schema.TrainingTop if self.is_train else schema.TestTop)
        if not (top_is_sound and model):
            self.problems.raise_any()

        for key in networks:
            if key in options:
                self._network((key,), options[key])
        self._datasets()
        self._paths()
        if self.is_train:
            self._train()
        if "val" in options:
            self._val()
        if self._section(("logger",), options["logger"], schema.Logger, ()) and "wandb" in options["logger"]:
            self._section(("logger", "wandb"), options["logger"]["wandb"], schema.Wandb, ())
        self._section(("dist_params",), options.get("dist_params", {}), schema.Distribution, ())
        self.problems.raise_any()

    def _import_plugins(self) -> None:
        plugins = self.options.get("plugins")
        for plugin in plugins if isinstance(plugins, list) else ():
            try:
                import_plugin(str(plugin))
            except CSDError as error:
                self.problems.add(("plugins",), plugin, str(error))

    def _section(
        self, keys: Keys, section: dict[str, Any], rules: type[schema.Section], words: Collection[str] | None = None
    ) -> bool:
        """Apply `rules`; other keys must be among the `words` of the owning class. Say if the typed keys are sound."""
        words = self.model_words if words is None else words
        fields = rules.model_fields
        for key, value in list(section.items()):
            if value is None and (key in fields or (*keys, key) in self.file.switched_off):
                del section[key]  # as if it were left out
            elif key in fields and key in schema.CLASS_KEYS and key not in words and value is not False:
                self.problems.add((*keys, key), value, "is not read by this type")
            elif key not in fields and key not in words:
                homes = [name for name, other in schema.SECTIONS.items() if key in other.model_fields]
                advice = nearest(key, [*fields, *(word for word in words if "_" in word)])
                self.problems.add(
                    (*keys, key), value, f"belongs in {homes[0]}" if homes else f"is not a known key{advice}"
                )
        try:
            section |= rules.model_validate(section).model_dump(exclude_none=True)
        except ValidationError as error:
            self.problems.add_invalid(keys, error)
            return False
        return True

    def _network(self, keys: Keys, section: Any) -> None:
        check_component(self.problems, keys, section, ARCH_REGISTRY)
        stages = section.get("stages", []) if isinstance(section, dict) and section.get("type") == "CSDChain" else []
        if not (isinstance(stages, list) and all(isinstance(stage, dict) for stage in stages)):
            return self.problems.add((*keys, "stages"), stages, "should be a list of sections, each with a network")
        for number, stage in enumerate(stages):
            stage_keys = (*keys, "stages", str(number))
            if self._section(stage_keys, stage, schema.Stage, ()):
                self._network((*stage_keys, "network"), stage["network"])
                if self.options["path"].get("pretrain_network_g"):
                    continue  # that file holds every stage's weights
                self.problems.require_path((*stage_keys, "weights"), stage)
        return None

    def _datasets(self) -> None:
        datasets = self.options["datasets"] = {key: value for key, value in self.options["datasets"].items() if value}
        if not datasets or (self.is_train and "train" not in datasets):
            self.problems.add(("datasets", "train" if self.is_train else "test"), None, "is required")
        names = set()
        for phase, section in datasets.items():
            keys, kind = ("datasets", phase), phase.split("_")[0]
            if not (phase == "train" or kind == "val" if self.is_train else kind in ("test", "val")):
                self.problems.add(
                    keys, None, f"should be {'train, val or val_2' if self.is_train else 'test or test_2'}"
                )
            elif phase != "train":
                if (name := str(section.get("name"))) in names:
                    self.problems.add((*keys, "name"), name, "is another data set's too, so their results would mix")
                names.add(name)
            self._dataset(keys, section)
        if datasets and all(map(is_absent, datasets.values())):
            self.problems.add(("datasets",), None, f"none of {', '.join(sorted(names))} is prepared")
        if self.is_train and "val" not in self.options:
            self.options["datasets"] = {key: value for key, value in datasets.items() if key == "train"}

    def _dataset(self, keys: Keys, section: dict[str, Any]) -> None:
        if not (dataset := look_up(self.problems, (*keys, "type"), section.get("type"), DATASET_REGISTRY)):
            return
        is_train = keys[-1] == "train"
        rules = schema.TrainingDataset if is_train else schema.Dataset
        if not self._section(keys, section, rules, words_in_source(dataset)):
            return
        if section["type"] in TWO_SIDED_DATASETS:
            for key in {"dataroot_lq", "dataroot_gt", *(["gt_size"] if is_train else [])} - section.keys():
                self.problems.add((*keys, key), None, f"is required by {section['type']}")

        root = Path(str(section.get("dataroot_gt") or section.get("dataroot_lq")))
        backend = section.setdefault("io_backend", {"type": "lmdb" if root.suffix == ".lmdb" else "disk"})
        look_up(self.problems, (*keys, "io_backend", "type"), backend.get("type"), FileClient._backends)
        if backend.get("type") in ("disk", "lmdb") and not is_absent(section):
            for key in ("dataroot_lq", "dataroot_gt", "meta_info_file", "more_pairs"):
                self.problems.require_path((*keys, key), section)

    def _paths(self) -> None:
        paths = self.options["path"]
        self._section(("path",), paths, schema.Paths)
        for key in paths:
            if key.startswith(("pretrain_network", "resume_state")):
                self.problems.require_path(("path", key), paths)
        if not (self.is_train or paths.get("pretrain_network_g")):
            self.problems.add(("path", "pretrain_network_g"), None, "is required, or a random network would be scored")

    def _train(self) -> None:
        train = self.options["train"]
        sound = self._section(("train",), train, schema.Train)
        for key, section in train.items():
            keys: Keys = ("train", key)
            if not isinstance(section, dict) or keys in self.problems.found:
                continue
            registry = OPTIMIZERS if key.startswith("optim_") else SCHEDULERS if key == "scheduler" else LOSS_REGISTRY
            kind = str(section.get("type"))
            model_handles_it = kind not in registry and kind in self.model_words
            if (registry is not LOSS_REGISTRY or key.endswith("_opt")) and not model_handles_it:
                check_component(self.problems, keys, section, registry)
                self.problems.require_path((*keys, "vgg_weights"), section)
            if kind == "PerceptualLoss" and section.get("criterion") == "l2":
                self.problems.add(
                    (*keys, "criterion"), "l2", "crashes in BasicSR; CSDPerceptualLoss is a squared error"
                )

        keys, scheduler = ("train", "scheduler", "periods"), train.get("scheduler")
        if sound and "periods" in scheduler and keys not in self.problems.found:
            if sum(scheduler["periods"]) + 1 < train["total_iter"]:
                self.problems.add(keys, scheduler["periods"], f"end before total_iter ({train['total_iter']})")
            if len(scheduler.setdefault("restart_weights", [1] * len(scheduler["periods"]))) != len(
                scheduler["periods"]
            ):
                self.problems.add(keys, scheduler["periods"], "should be as many as restart_weights")

    def _val(self) -> None:
        val = self.options["val"]
        if not self._section(("val",), val, schema.TrainingVal if self.is_train else schema.Val):
            return
        metrics = {name: section for name, section in val.pop("metrics", {}).items() if section}
        for name, section in metrics.items():
            check_component(self.problems, ("val", "metrics", name), section, METRIC_REGISTRY, also=["better"])
        if metrics:
            val["metrics"] = metrics
        if (best := val.get("best_metric")) and best not in metrics:
            self.problems.add(("val", "best_metric"), best, f"is not among val:metrics{nearest(best, metrics)}")
