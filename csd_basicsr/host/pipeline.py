"""Runs BasicSR's own training and test pipelines, with our parts in place of their faulty ones."""

import logging
import random
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import basicsr.test
import basicsr.train
from basicsr.data import build_dataloader
from basicsr.utils import MessageLogger, get_root_logger, set_random_seed
from torch.utils.data import DataLoader

from csd_basicsr.errors import CSDError
from csd_basicsr.host import legacy_weights, resume, wandb_run
from csd_basicsr.host.distributed import Ranks, launched
from csd_basicsr.host.lineage_record import record_lineage
from csd_basicsr.host.loader import build_train_loader, stop_workers
from csd_basicsr.host.logs import LazyWriter, RunLog, record_run
from csd_basicsr.host.metric_traits import convention_of
from csd_basicsr.host.misfits import explaining_gpu_errors
from csd_basicsr.host.model import HostModel, hosted
from csd_basicsr.host.options.request import RunRequest, read_options, runtime_options, usable_gpus
from csd_basicsr.host.patches import patched
from csd_basicsr.host.sampler import IterationSampler
from csd_basicsr.host.stock_data import build_checked_dataset, repair_stock_datasets
from csd_basicsr.host.supervisor import Supervisor
from csd_basicsr.host.trial import try_validation_sets
from csd_basicsr.runs.folders import check_run_folder, open_run_folder, tensorboard_folder
from csd_basicsr.runs.scores import score_table
from csd_basicsr.storage.locks import owning
from csd_basicsr.tuning.devices import is_out_of_memory


def train(flags: Namespace) -> None:
    """Run `basicsr train` with these command-line flags."""
    with _started(flags, is_train=True) as pipeline:
        basicsr.train.train_pipeline(pipeline.opt["root_path"])


def test(flags: Namespace) -> list[str]:
    """Run `basicsr test`, and return the lines that tell its results. There are none on ranks other than 0."""
    with _started(flags, is_train=False) as pipeline:
        basicsr.test.test_pipeline(pipeline.opt["root_path"])
        if pipeline.ranks.rank != 0:
            return []
        return _result_lines(pipeline.model.mean_scores, pipeline.opt)


def _result_lines(mean_scores: dict[str, dict[str, float]], opt: dict[str, Any]) -> list[str]:
    """Return the table of scores, the convention of each metric in it, and where the run is."""
    lines = []
    if mean_scores:
        lines += [score_table(mean_scores), ""]
        for name, options in opt["val"].get("metrics", {}).items():
            if any(name in means for means in mean_scores.values()):
                lines.append(f"{name}: {convention_of(options)}")
    if absent := opt["absent_datasets"]:
        lines.append(f"Not prepared, so not tested: {', '.join(absent)}")
    lines.append(f"The run is in {opt['path']['results_root']}")
    return lines


class TrainingData(NamedTuple):
    """What BasicSR's `create_train_val_dataloader` returns."""

    train_loader: DataLoader[Any]
    sampler: IterationSampler
    val_loaders: list[DataLoader[Any]]
    last_epoch: int
    total_iter: int


@dataclass
class Pipeline:
    """One run. `patches.py` puts its methods in place of the functions that BasicSR's two pipelines call."""

    given_options: dict[str, Any]  # as the user gave them
    opt: dict[str, Any]  # with what this machine and this run add
    state: dict[str, Any] | None  # the training state to resume from
    ranks: Ranks
    log: RunLog
    cleanup: ExitStack  # closes when the run ends
    has_begun: bool = False
    wandb_id: str | None = None
    test_sets: list[Any] = field(default_factory=list)

    @property
    def done(self) -> int:
        """How many iterations were finished before this process started."""
        return self.state["iter"] if self.state else 0

    def begin(self) -> None:
        """Open the run's folder and its log, and record how it was made. Until now nothing there has changed."""
        if not self.has_begun and self.ranks.rank == 0:
            open_run_folder(self.opt, self.done)
            log_file = self.log.open_file(self.opt)
            self.cleanup.callback(log_file.close)
            record_run(self.given_options, self.opt, self.wandb_id)
            record_lineage(self.given_options, self.opt, self.done)
        self.has_begun = True

    # For both pipelines.

    def parsed_options(self, *_arguments: object, **_keywords: object) -> tuple[dict[str, Any], Namespace]:
        """Return the options, which are checked already, and command-line arguments that nothing will use."""
        return self.opt, Namespace(opt=None)

    def done_already(self, *_arguments: object) -> None:
        """Do nothing, in place of those steps of BasicSR that `begin` takes."""

    # For training, in the order in which BasicSR calls them.

    def resume_state(self, _opt: dict[str, Any]) -> dict[str, Any] | None:
        return self.state

    def open_tensorboard(self, opt: dict[str, Any]) -> LazyWriter | None:
        """Return the writer for TensorBoard, if this process has one, and start wandb if the options ask for it."""
        self.tb_logger = None
        if opt["logger"]["use_tb_logger"] and opt["rank"] == 0:
            wandb_options = opt["logger"].get("wandb") or {}
            if wandb_options.get("project"):
                self.wandb_id = self.cleanup.enter_context(wandb_run.mirroring(opt))
            # Purging hides what an interrupted process logged after its last state.
            purge_step = self.done + 1 if self.state else None
            writer = LazyWriter(tensorboard_folder(opt), purge_step)
            self.tb_logger = self.cleanup.enter_context(closing(writer))
        return self.tb_logger

    def build_loaders(self, opt: dict[str, Any], logger: logging.Logger) -> TrainingData:
        datasets = {phase: build_checked_dataset(options) for phase, options in opt["datasets"].items()}
        self.train_set = datasets.pop("train")
        train_loader, self.sampler = build_train_loader(self.train_set, opt, self.done)
        self.cleanup.callback(stop_workers, train_loader)
        self.val_loaders = [build_dataloader(dataset, opt["datasets"][phase]) for phase, dataset in datasets.items()]
        if self.state:
            self.state["epoch"] = self.sampler.epoch  # BasicSR's loop starts from this one

        total_iter = opt["train"]["total_iter"]
        logger.info(f"{len(self.train_set)} training images, {total_iter} iterations in {self.sampler.epochs} epochs.")
        last_epoch = self.sampler.epoch_of(total_iter - 1)
        return TrainingData(train_loader, self.sampler, self.val_loaders, last_epoch, total_iter)

    def build_supervised_model(self, opt: dict[str, Any]) -> Supervisor:
        """Build the model, try it on the validation sets, and return the supervisor that the loop calls instead."""
        model = hosted(opt["model_type"])(deepcopy(opt))
        model.connect_losses()
        try_validation_sets(model, [loader.dataset for loader in self.val_loaders])
        if getattr(self.train_set, "with_views", False):
            self.train_set.with_views = model.reads_views()
        supervisor = Supervisor(model, self.sampler, self.val_loaders, self.tb_logger, self.ranks, self.begin)
        supervisor.watch(self.cleanup)
        return supervisor

    def message_logger(self, opt: dict[str, Any], *arguments: object) -> MessageLogger:
        """Return BasicSR's logger of progress, with its two mistakes worked around."""
        name = opt["name"].replace("debug", "Debug")  # it leaves TensorBoard out if "debug" is anywhere in the name
        logger = MessageLogger(opt | {"name": name}, *arguments)
        logger.max_iters += 1  # it counts one iteration too few as left, and so ends on "-1 day"
        return logger

    # For testing.

    def build_dataset(self, options: dict[str, Any]) -> Any:
        dataset = build_checked_dataset(options)
        self.test_sets.append(dataset)
        return dataset

    def build_tested_model(self, opt: dict[str, Any]) -> HostModel:
        """Build the model, try it on the test sets, and only then open the run's folder."""
        self.model = hosted(opt["model_type"])(deepcopy(opt))
        try_validation_sets(self.model, self.test_sets)
        self.begin()
        self.ranks.wait()  # a video model writes pictures from every rank
        return self.model


@contextmanager
def _started(flags: Namespace, is_train: bool) -> Iterator[Pipeline]:
    """Check the options, join the other ranks, own the run's folder, find the state to resume, and patch BasicSR."""
    request = RunRequest(flags.opt, is_train, flags.force_yml, flags.launcher, flags.auto_resume, flags.debug)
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
        cleanup.callback(get_root_logger().removeHandler, log.buffer)
        if options["num_gpu"] not in ("auto", gpus) and not opt["dist"]:
            get_root_logger().warning(f"num_gpu is {options['num_gpu']}, but this machine has {gpus or 'none'}.")
        if opt["absent_datasets"]:
            get_root_logger().warning(f"Leaving out optional data sets: {', '.join(opt['absent_datasets'])}.")

        state = _load_newest_state(states, opt, ranks) if states else None
        _seed_run(opt, ranks)
        if ranks.rank == 0:
            check_run_folder(opt)

        pipeline = Pipeline(options, opt, state, ranks, log, cleanup)
        with (
            patched("pipeline", pipeline),
            patched("weights", legacy_weights),
            _explaining_memory_errors(is_train),
            explaining_gpu_errors(opt),
        ):
            yield pipeline


def _load_newest_state(states: list[Path], opt: dict[str, Any], ranks: Ranks) -> dict[str, Any]:
    """Have rank 0 choose the newest state that is not damaged, and every rank load it."""
    chosen = resume.newest_intact(states, opt) if ranks.rank == 0 else Path()
    return resume.load_state(ranks.from_first(chosen), opt)


def _seed_run(opt: dict[str, Any], ranks: Ranks) -> None:
    """Give all ranks the same `manual_seed`, a random one if there is none, and seed each rank differently from it."""
    random_seed = random.SystemRandom().randrange(2**31)
    opt["manual_seed"] = ranks.from_first(opt.get("manual_seed", random_seed))
    set_random_seed(opt["manual_seed"] + ranks.rank)


@contextmanager
def _explaining_memory_errors(is_train: bool) -> Iterator[None]:
    """Turn running out of memory into a message that says which options to lower."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        sizes = "batch_size_per_gpu, gt_size, the network or the validation images" if is_train else "the images"
        raise CSDError(f"There is not enough memory. Make {sizes} smaller. {error}") from error
