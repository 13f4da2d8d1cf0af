"""The keys that BasicSR's pipeline and its own classes read. A default of None is not filled in."""

from importlib.util import find_spec
from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from csd_basicsr.host.options.values import (
    Count,
    CountFromZero,
    Entry,
    Mapping,
    Name,
    NamePart,
    NotNegative,
    Number,
    PathOrOther,
    Positive,
    Section,
    Share,
    Whole,
    refusal,
)
from csd_basicsr.host.sampler import phases_of

LARGEST_BATCH = 256_000_000  # pixels


class Top(Section):
    name: Name
    model_type: str
    scale: Count = 1
    num_gpu: Any = 1
    manual_seed: Annotated[Whole, Field(ge=0, lt=2**31)] | None = None
    find_unused_parameters: bool | None = None
    plugins: list[str] | None = None
    datasets: dict[str, Mapping | None]
    network_g: Mapping
    path: Mapping = {}
    train: Mapping | None = None
    val: Mapping | None = None
    logger: Mapping = {}
    dist_params: Mapping | None = None

    @field_validator("num_gpu")
    @classmethod
    def _gpu_count(cls, value: Any) -> Any:
        if value != "auto" and not (type(value) is int and value >= 0):
            raise ValueError("should be auto, or 0 or more")
        return value


class TrainingTop(Top):
    train: Mapping


class TestTop(Top):
    network_g: Mapping | None = None  # type: ignore[assignment]
    val: Mapping = {}


class Dataset(Section):
    name: Name
    type: str
    optional: bool | None = None
    io_backend: Mapping | None = None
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


class SizeChange(Entry):
    after: Count
    gt_size: Count | None = None
    batch_size_per_gpu: Count | None = None


class TrainingDataset(Dataset):
    optional: Literal[False] | None = None
    use_hflip: bool = False
    use_rot: bool = False
    batch_size_per_gpu: Count
    num_worker_per_gpu: CountFromZero = 0
    progressive: list[SizeChange] | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Any:
        changes = self.progressive or []
        for position, (before, change) in enumerate(pairwise(changes), 1):
            if change.after <= before.after:
                problem = f"should be later than {before.after}, the one before"
                raise refusal(("progressive", position, "after"), change.after, problem)
        if not self.gt_size and any(change.gt_size for change in changes):
            raise refusal(("gt_size",), None, "is required, for progressive to start from")
        return self

    @model_validator(mode="after")
    def _within_memory(self) -> Any:
        for position, (_, batch, side) in enumerate(phases_of(self.model_dump(exclude_none=True)), -1):
            if batch * (side or 1) ** 2 > LARGEST_BATCH:
                problem = f"in batches of {batch} is over the limit of {LARGEST_BATCH // 10**6} megapixels a batch"
                raise refusal(("progressive", position, "gt_size") if position >= 0 else ("gt_size",), side, problem)
        return self


class StockDataset(Section):
    dataroot_lq: PathOrOther = None
    dataroot_gt: PathOrOther = None
    meta_info_file: PathOrOther = None
    interval_list: list[int] | None = None  # BasicSR's own files give it to data sets that do not read it


class StockPairs(StockDataset):
    dataroot_lq: PathOrOther
    dataroot_gt: PathOrOther


class StockPairsToCrop(StockPairs):
    gt_size: Count


class Paths(Section):
    pretrain_network_g: str | None = None
    strict_load_g: bool | None = None
    param_key_g: str | None = None
    resume_state: str | None = None
    ignore_resume_networks: list[str] | str | None = None


class Train(Section):
    total_iter: Count
    warmup_iter: Annotated[Whole, Field(ge=-1)] | None = None
    ema_decay: Share | None = None
    optim_g: Mapping
    scheduler: Mapping
    max_grad_norm: Positive | None = None


class StockTrain(Section):
    net_d_iters: Count | None = None
    net_d_init_iters: CountFromZero | None = None


class Val(Section):
    val_freq: Count | None = None
    save_img: bool = False
    suffix: NamePart = ""
    pbar: bool | None = None
    metrics: dict[str, Mapping | None] | None = None
    best_metric: str | None = None
    self_ensemble: bool | None = None
    tile: Annotated[Whole, Field(ge=32)] | None = None


class TrainingVal(Val):
    val_freq: Count


class Logger(Section):
    print_freq: Count = 100
    save_checkpoint_freq: Count = 5000
    use_tb_logger: bool = False
    wandb: Mapping | None = None


class Wandb(Section):
    project: str | None = None
    resume_id: str | None = None

    @field_validator("project")
    @classmethod
    def _installed(cls, value: str | None) -> str | None:
        if value and not find_spec("wandb"):
            raise ValueError("needs a library that is not installed; run: pip install wandb")
        return value


class Distribution(Section):
    backend: Literal["nccl", "gloo", "mpi"] | None = None
    port: Annotated[Whole, Field(ge=1, le=65535)] | None = None


SECTIONS: dict[str, type[Section]] = {
    "top": Top,
    "datasets": TrainingDataset,
    "path": Paths,
    "train": Train,
    "val": Val,
    "logger": Logger,
    "dist_params": Distribution,
}
# The constructors of losses, metrics, optimisers and schedules check few of these themselves.
ARGUMENT_TYPES: dict[str, Any] = {
    "better": Literal["higher", "lower"],
    "crop_border": CountFromZero,
    "betas": list[Share],
    "milestones": list[Whole],
    "periods": Annotated[list[Count], Field(min_length=1)],
    "restart_weights": list[NotNegative],
} | dict.fromkeys(("eta_min", "gamma", "loss_weight", "lr", "perceptual_weight", "weight_decay"), NotNegative)
