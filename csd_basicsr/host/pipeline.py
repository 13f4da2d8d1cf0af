"""Runs BasicSR's own training and test pipelines, with our parts in place of their faulty ones."""

import random
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import basicsr.test
import basicsr.train
from basicsr.data import build_dataloader
from basicsr.utils import MessageLogger, get_root_logger, set_random_seed

from csd_basicsr.errors import CSDError
from csd_basicsr.host import legacy_weights, resume, wandb_run
from csd_basicsr.host.distributed import Ranks, launched
from csd_basicsr.host.lineage_record import record_lineage
from csd_basicsr.host.loader import build_train_loader, stop_workers
from csd_basicsr.host.logs import LateWriter, RunLog, record_run
from csd_basicsr.host.metric_traits import convention_of
from csd_basicsr.host.misfits import naming_gpu
from csd_basicsr.host.model import HostModel, hosted
from csd_basicsr.host.options.request import Request, read_options, runtime_options, usable_gpus
from csd_basicsr.host.patches import patched
from csd_basicsr.host.stock_data import build_checked_dataset, repair_stock_datasets
from csd_basicsr.host.supervisor import Supervisor
from csd_basicsr.host.trial import try_validation_sets
from csd_basicsr.runs.folders import check_folder, open_folder, tensorboard_folder
from csd_basicsr.runs.scores import score_table
from csd_basicsr.storage.locks import owning
from csd_basicsr.tuning.devices import is_out_of_memory


def train(flags: Namespace) -> None:
    with _started(flags, is_train=True) as run:
        basicsr.train.train_pipeline(run.opt["root_path"])


def test(flags: Namespace) -> list[str]:
    """Return the lines that tell the results; there are none on ranks other than 0."""
    with _started(flags, is_train=False) as run:
        basicsr.test.test_pipeline(run.opt["root_path"])
        if run.ranks.rank != 0:
            return []
        scores, metrics = run.model.mean_scores, run.opt["val"].get("metrics", {})
        used = [name for name in metrics if any(name in row for row in scores.values())]
        lines = (
            [score_table(scores), "", *(f"{name}: {convention_of(metrics[name])}" for name in used)] if scores else []
        )
        if absent := run.opt["absent_datasets"]:
            lines.append(f"Not prepared, so not tested: {', '.join(absent)}")
        return [*lines, f"The run is in {run.opt['path']['results_root']}"]


@dataclass
class Pipeline:
    """The parts that `patches.py` puts in place of those in BasicSR's two pipelines."""

    options: dict[str, Any]  # as the user gave them
    opt: dict[str, Any]
    state: dict[str, Any] | None
    ranks: Ranks
    log: RunLog
    cleanup: ExitStack
    has_begun: bool = False
    wandb_id: str | None = None
    test_sets: list[Any] = field(default_factory=list)

    @property
    def done(self) -> int:
        return self.state["iter"] if self.state else 0

    def begin(self) -> None:
        """Until this, nothing in the run's folder is written or moved."""
        if not self.has_begun and self.ranks.rank == 0:
            open_folder(self.opt, self.done)
            self.cleanup.callback(self.log.open_file(self.opt).close)
            record_run(self.options, self.opt, self.wandb_id)
            record_lineage(self.options, self.opt, self.done)
        self.has_begun = True

    def build_dataset(self, options: dict[str, Any]) -> Any:
        self.test_sets.append(build_checked_dataset(options))
        return self.test_sets[-1]

    def done_already(self, *_arguments: Any) -> None:
        """Replaces the steps that `begin` takes."""

    def parsed_options(self, *_arguments: Any, **_keywords: Any) -> tuple[dict[str, Any], Any]:
        return self.opt, Namespace(opt=None)

    def resume_state(self, _opt: dict[str, Any]) -> dict[str, Any] | None:
        return self.state

    def open_tensorboard(self, opt: dict[str, Any]) -> LateWriter | None:
        self.tb_logger = None
        if opt["logger"]["use_tb_logger"] and opt["rank"] == 0:
            if (opt["logger"].get("wandb") or {}).get("project"):
                self.wandb_id = self.cleanup.enter_context(wandb_run.mirroring(opt))
            # Purging hides what an interrupted process logged after its last state.
            writer = LateWriter(tensorboard_folder(opt), purge_step=self.done + 1 if self.state else None)
            self.tb_logger = self.cleanup.enter_context(closing(writer))
        return self.tb_logger

    def message_logger(self, opt: dict[str, Any], *arguments: Any) -> MessageLogger:
        # It leaves TensorBoard out whenever "debug" is anywhere in the name.
        logger = MessageLogger(opt | {"name": opt["name"].replace("debug", "Debug")}, *arguments)
        logger.max_iters += 1  # it counts one iteration too few as left, and so ends on "-1 day"
        return logger

    def build_loaders(self, opt: dict[str, Any], logger: Any) -> tuple[Any, ...]:
        datasets = {phase: build_checked_dataset(options) for phase, options in opt["datasets"].items()}
        train_set, total = datasets.pop("train"), opt["train"]["total_iter"]
        loader, self.sampler = build_train_loader(train_set, opt, self.done)
        self.train_set = train_set
        self.cleanup.callback(stop_workers, loader)
        self.val_loaders = [build_dataloader(dataset, opt["datasets"][phase]) for phase, dataset in datasets.items()]
        if self.state:
            self.state["epoch"] = self.sampler.epoch
        logger.info(f"{len(train_set)} training images, {total} iterations in {self.sampler.epochs} epochs.")
        return loader, self.sampler, self.val_loaders, self.sampler.epoch_of(total - 1), total

    def build_tested_model(self, opt: dict[str, Any]) -> HostModel:
        self.model = hosted(opt["model_type"])(deepcopy(opt))
        try_validation_sets(self.model, self.test_sets)
        self.begin()
        self.ranks.wait()  # a video model writes pictures from every rank
        return self.model

    def build_supervised_model(self, opt: dict[str, Any]) -> Supervisor:
        model = hosted(opt["model_type"])(deepcopy(opt))
        model.connect_losses()
        try_validation_sets(model, [loader.dataset for loader in self.val_loaders])
        if getattr(self.train_set, "with_views", False):
            self.train_set.with_views = model.reads_views()
        supervisor = Supervisor(model, self.sampler, self.val_loaders, self.tb_logger, self.ranks, self.begin)
        supervisor.watch(self.cleanup)
        return supervisor


@contextmanager
def _started(flags: Namespace, is_train: bool) -> Iterator[Pipeline]:
    """Check the options, join the other ranks, own the run's folder, and find the state to go on from."""
    request = Request(flags.opt, is_train, flags.force_yml, flags.launcher, flags.auto_resume, flags.debug)
    options = read_options(request)
    with ExitStack() as cleanup:
        gpus = usable_gpus(options["num_gpu"])
        ranks = cleanup.enter_context(launched(request.launcher, gpus > 0, options.get("dist_params") or {}))
        cleanup.enter_context(repair_stock_datasets())
        opt = runtime_options(options, request, ranks)
        if ranks.rank == 0:
            cleanup.enter_context(owning(Path(opt["path"]["log"])))
        states = ranks.from_first(resume.candidate_states(opt)) if request.is_train else []
        log = RunLog(ranks.rank)
        cleanup.callback(get_root_logger().removeHandler, log.held)
        if options["num_gpu"] not in ("auto", gpus) and not opt["dist"]:
            get_root_logger().warning(f"num_gpu is {options['num_gpu']}, but this machine has {gpus or 'none'}.")
        if opt["absent_datasets"]:
            get_root_logger().warning(f"Leaving out optional data sets: {', '.join(opt['absent_datasets'])}.")

        state = None
        if states:
            chosen = resume.newest_whole(states, opt) if ranks.rank == 0 else Path()
            state = resume.load_state(ranks.from_first(chosen), opt)
        opt["manual_seed"] = ranks.from_first(opt.get("manual_seed", random.SystemRandom().randrange(2**31)))
        set_random_seed(opt["manual_seed"] + ranks.rank)
        if ranks.rank == 0:
            check_folder(opt)
        pipeline = Pipeline(options, opt, state, ranks, log, cleanup)
        with (
            patched("pipeline", pipeline),
            patched("weights", legacy_weights),
            _naming_memory(is_train),
            naming_gpu(opt),
        ):
            yield pipeline


@contextmanager
def _naming_memory(is_train: bool) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        sizes = "batch_size_per_gpu, gt_size, the network or the validation images" if is_train else "the images"
        raise CSDError(f"There is not enough memory. Make {sizes} smaller. {error}") from error
