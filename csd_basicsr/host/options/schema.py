"""The keys that BasicSR's pipeline and its own classes read, with one class for each section of an option file.

A key without a default is required. A default of None is not filled in, so that the key stays absent.
"""

from importlib.util import find_spec
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from csd_basicsr.host.options.values import (
    Count,
    CountFromZero,
    Integer,
    ListItem,
    Name,
    NamePart,
    NotNegative,
    Number,
    PathOrOther,
    Positive,
    Section,
    SectionDict,
    Share,
    refusal,
)
from csd_basicsr.host.sampler import phases_of

MAX_BATCH_PIXELS = 256_000_000


class Top(Section):
    """The keys outside any section."""

    name: Name
    model_type: str
    scale: Count = 1
    num_gpu: Any = 1  # a count or "auto"; a validator checks it, for a plainer message than a union gives
    manual_seed: Annotated[Integer, Field(ge=0, lt=2**31)] | None = None
    find_unused_parameters: bool | None = None
    plugins: list[str] | None = None
    datasets: dict[str, SectionDict | None]
    network_g: SectionDict
    path: SectionDict = {}
    train: SectionDict | None = None
    val: SectionDict | None = None
    logger: SectionDict = {}
    dist_params: SectionDict | None = None

    @field_validator("num_gpu")
    @classmethod
    def _check_gpu_count(cls, value: object) -> object:
        is_count = type(value) is int and value >= 0
        if not is_count and value != "auto":
            raise ValueError("should be auto, or 0 or more")
        return value


class TrainingTop(Top):
    """The top level of a training, which needs a `train` section."""

    train: SectionDict


class TestTop(Top):
    """The top level of a test, which may leave its network to the checkpoint."""

    network_g: SectionDict | None = None  # type: ignore[assignment]
    val: SectionDict = {}


class Dataset(Section):
    """The keys that the pipeline reads in the section of any data set."""

    name: Name
    type: str
    optional: bool | None = None
    io_backend: SectionDict | None = None
    gt_size: Count | None = None
    use_hflip: bool | None = None
    use_rot: bool | None = None
    batch_size_per_gpu: Count | None = None
    num_worker_per_gpu: CountFromZero | None = None
    dataset_enlarge_ratio: Annotated[Number, Field(ge=1)] | None = None
    prefetch_mode: Literal["cpu", "cuda"] | None = None
    num_prefetch_queue: Count | None = None
    pin_memory: bool | None = None
    persistent_workers: bool | None = None
    use_shuffle: bool | None = None  # BasicSR's own files have it, though training always shuffles


class SizeChange(ListItem):
    """An item of `progressive`: the crop and batch sizes to use once `after` iterations are done."""

    after: Count
    gt_size: Count | None = None
    batch_size_per_gpu: Count | None = None


class TrainingDataset(Dataset):
    """The keys that the pipeline reads in `datasets:train`."""

    optional: Literal[False] | None = None
    use_hflip: bool = False
    use_rot: bool = False
    batch_size_per_gpu: Count
    num_worker_per_gpu: CountFromZero = 0
    progressive: list[SizeChange] | None = None

    @model_validator(mode="after")
    def _check_progressive(self) -> Self:
        """Refuse size changes that are out of order, or that change a crop size which was never set."""
        changes = self.progressive or []
        for position, (previous, change) in enumerate(pairwise(changes), 1):
            if change.after <= previous.after:
                problem = f"should be later than {previous.after}, the one before"
                raise refusal(("progressive", position, "after"), change.after, problem)
        if not self.gt_size and any(change.gt_size for change in changes):
            raise refusal(("gt_size",), None, "is required, for progressive to start from")
        return self

    @model_validator(mode="after")
    def _check_batch_pixels(self) -> Self:
        """Refuse a batch that is too large for memory, in any phase of the training."""
        phases = phases_of(self.model_dump(exclude_none=True))
        for number, phase in enumerate(phases):
            side = phase.gt_size or 1
            if phase.batch * side**2 <= MAX_BATCH_PIXELS:
                continue
            # The first phase has the section's own sizes, and each later one is an item of `progressive`.
            keys = ("gt_size",) if number == 0 else ("progressive", number - 1, "gt_size")
            megapixels = MAX_BATCH_PIXELS // 10**6
            problem = f"in batches of {phase.batch} is over the limit of {megapixels} megapixels a batch"
            raise refusal(keys, phase.gt_size, problem)
        return self


class StockDataset(Section):
    """The paths of a data set that declares no keys, such as one of BasicSR's."""

    dataroot_lq: PathOrOther = None
    dataroot_gt: PathOrOther = None
    meta_info_file: PathOrOther = None
    interval_list: list[int] | None = None  # BasicSR's own files give it to data sets that do not read it


class StockPairs(StockDataset):
    """The keys that BasicSR's `PairedImageDataset` needs."""

    dataroot_lq: PathOrOther
    dataroot_gt: PathOrOther


class StockPairsToCrop(StockPairs):
    """The keys that BasicSR's `PairedImageDataset` needs in training."""

    gt_size: Count


class Paths(Section):
    """The `path` section."""

    pretrain_network_g: str | None = None
    strict_load_g: bool | None = None
    param_key_g: str | None = None
    resume_state: str | None = None
    ignore_resume_networks: list[str] | str | None = None


class Train(Section):
    """The `train` section, without the keys that depend on the model."""

    total_iter: Count
    warmup_iter: Annotated[Integer, Field(ge=-1)] | None = None
    ema_decay: Share | None = None
    optim_g: SectionDict
    scheduler: SectionDict
    max_grad_norm: Positive | None = None


class StockTrain(Section):
    """The further keys under `train` of a model that declares none, such as one of BasicSR's."""

    net_d_iters: Count | None = None
    net_d_init_iters: CountFromZero | None = None


class Val(Section):
    """The `val` section."""

    val_freq: Count | None = None
    save_img: bool = False
    suffix: NamePart = ""
    pbar: bool | None = None
    metrics: dict[str, SectionDict | None] | None = None
    best_metric: str | None = None
    self_ensemble: bool | None = None
    tile: Annotated[Integer, Field(ge=32)] | None = None


class TrainingVal(Val):
    """The `val` section of a training, which must say how often to validate."""

    val_freq: Count


class Logger(Section):
    """The `logger` section."""

    print_freq: Count = 100
    save_checkpoint_freq: Count = 5000
    use_tb_logger: bool = False
    wandb: SectionDict | None = None


class Wandb(Section):
    """The `logger:wandb` section."""

    project: str | None = None
    resume_id: str | None = None

    @field_validator("project")
    @classmethod
    def _check_installed(cls, value: str | None) -> str | None:
        if value and not find_spec("wandb"):
            raise ValueError("needs a library that is not installed; run: pip install wandb")
        return value


class Distribution(Section):
    """The `dist_params` section."""

    backend: Literal["nccl", "gloo", "mpi"] | None = None
    port: Annotated[Integer, Field(ge=1, le=65535)] | None = None


# The pipeline's rules for each place in a file.
SECTIONS: dict[str, type[Section]] = {
    "top": Top,
    "datasets": TrainingDataset,
    "path": Paths,
    "train": Train,
    "val": Val,
    "logger": Logger,
    "dist_params": Distribution,
}

# The types of common arguments of losses, metrics, optimisers and schedulers, which seldom check them themselves.
ARGUMENT_TYPES: dict[str, object] = {
    "betas": list[Share],
    "better": Literal["higher", "lower"],
    "crop_border": CountFromZero,
    "eta_min": NotNegative,
    "gamma": NotNegative,
    "loss_weight": NotNegative,
    "lr": NotNegative,
    "milestones": list[Integer],
    "perceptual_weight": NotNegative,
    "periods": Annotated[list[Count], Field(min_length=1)],
    "restart_weights": list[NotNegative],
    "weight_decay": NotNegative,
}
