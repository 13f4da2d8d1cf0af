"""The keys that BasicSR's pipeline reads: their types, ranges and defaults. A default of None is not filled in."""

from pathlib import PurePath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _inside_its_folder(name: str) -> str:
    path = PurePath(name)
    if not path.parts or path.is_absolute() or ".." in path.parts:
        raise ValueError("names a folder, so it cannot be empty or absolute, or hold '..'")
    return name


def _gpu_count(value: Any) -> Any:
    if value != "auto" and not (type(value) is int and value >= 0):
        raise ValueError("should be auto, or 0 or more")
    return value


Whole = Annotated[int, BeforeValidator(_not_a_switch)]
Number = Annotated[float, BeforeValidator(_not_a_switch), Field(allow_inf_nan=False)]
Count = Annotated[Whole, Field(ge=1)]
NotNegative = Annotated[Number, Field(ge=0)]
Share = Annotated[Number, Field(ge=0, lt=1)]
Name = Annotated[str, AfterValidator(_inside_its_folder)]
Factors = Annotated[list[Annotated[Number, Field(ge=1)]], Field(min_length=2, max_length=2)]
Keys = dict[str, Any]


class Section(BaseModel):
    # Other keys may belong to the class that the file names; the checker asks it.
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True, protected_namespaces=())


class Top(Section):
    name: Name
    model_type: str
    scale: Count = 1
    num_gpu: Annotated[Any, AfterValidator(_gpu_count)] = 1
    manual_seed: Annotated[Whole, Field(ge=0, lt=2**31)] | None = None
    tuned: bool | None = None
    find_unused_parameters: bool | None = None
    plugins: list[str] | None = None
    datasets: dict[str, Keys | None]
    network_g: Keys
    path: Keys = {}
    train: Keys | None = None
    val: Keys | None = None
    logger: Keys = {}
    dist_params: Keys | None = None


class TrainingTop(Top):
    train: Keys


class TestTop(Top):
    val: Keys = {}


class Dataset(Section):
    name: Name
    type: str
    dataroot_lq: Any = None
    dataroot_gt: Any = None
    meta_info_file: Any = None
    optional: bool | None = None
    io_backend: Keys | None = None
    gt_size: Count | None = None
    use_hflip: bool | None = None
    use_rot: bool | None = None
    darken: Factors | None = None
    sources: Annotated[list[Keys], Field(min_length=1)] | None = None
    cache_megabytes: NotNegative | None = None
    more_pairs: str | None = None
    batch_size_per_gpu: Count | None = None
    num_worker_per_gpu: Annotated[Whole, Field(ge=0)] | None = None
    dataset_enlarge_ratio: Annotated[Number, Field(ge=1)] | None = None
    prefetch_mode: Literal["cpu", "cuda"] | None = None
    num_prefetch_queue: Count | None = None
    pin_memory: bool | None = None
    persistent_workers: bool | None = None
    # BasicSR's own files give these to data sets that do not read them.
    use_shuffle: bool | None = None
    interval_list: list[int] | None = None


class TrainingDataset(Dataset):
    optional: Literal[False] | None = None
    use_hflip: bool = False
    use_rot: bool = False
    batch_size_per_gpu: Count
    num_worker_per_gpu: Annotated[Whole, Field(ge=0)] = 0
    progressive: list[Keys] | None = None


class Phase(Section):
    after: Count
    gt_size: Count | None = None
    batch_size_per_gpu: Count | None = None


class Source(Section):
    kind: Literal["pairs", "nights", "keep"]
    dataroot_lq: str | None = None
    dataroot_gt: str
    share: Annotated[Number, Field(gt=0)] | None = None
    sharpen: NotNegative | None = None
    darken: Factors | None = None


class Stage(Section):
    network: Keys
    weights: str | None = None
    frozen: bool | None = None
    multiple: Count | None = None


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
    optim_g: Keys
    scheduler: Keys
    max_grad_norm: Annotated[Number, Field(gt=0)] | None = None
    freeze_norm_after: Annotated[Whole, Field(ge=0)] | None = None
    patch_size: Count | None = None
    patches_per_image: Count | None = None
    net_d_iters: Count | None = None
    net_d_init_iters: Annotated[Whole, Field(ge=0)] | None = None


class Val(Section):
    val_freq: Count | None = None
    save_img: bool = False
    save_decomposition: bool | None = None
    suffix: str = ""
    pbar: bool | None = None
    metrics: dict[str, Keys | None] | None = None
    best_metric: str | None = None


class TrainingVal(Val):
    val_freq: Count


class Logger(Section):
    print_freq: Count = 100
    save_checkpoint_freq: Count = 5000
    use_tb_logger: bool = False
    wandb: Keys | None = None


class Wandb(Section):
    project: str | None = None
    resume_id: str | None = None


class Distribution(Section):
    backend: Literal["nccl", "gloo", "mpi"] | None = None
    port: Annotated[Whole, Field(ge=1, le=65535)] | None = None


SECTIONS: dict[str, type[Section]] = {
    "the top level": Top,
    "a data set": Dataset,
    "path": Paths,
    "train": Train,
    "val": Val,
    "logger": Logger,
    "dist_params": Distribution,
}
MODEL_KEYS = {key for section in (Top, Paths, Train, Val, Logger) for key in section.model_fields}
# Typed above, but valid only for a class that reads them.
CLASS_KEYS = {
    "cache_megabytes",
    "darken",
    "freeze_norm_after",
    "more_pairs",
    "patch_size",
    "patches_per_image",
    "save_decomposition",
    "sources",
    "tuned",
}
# The constructors of losses, metrics, optimisers and schedules check few of these themselves.
ARGUMENT_TYPES: dict[str, Any] = {
    "better": Literal["higher", "lower"],
    "crop_border": Annotated[Whole, Field(ge=0)],
    "decay_from": Share,
    "eta_min": NotNegative,
    "gamma": NotNegative,
    "loss_weight": NotNegative,
    "lr": NotNegative,
    "betas": list[Share],
    "milestones": list[Whole],
    "perceptual_weight": NotNegative,
    "periods": Annotated[list[Count], Field(min_length=1)],
    "restart_weights": list[NotNegative],
    "weight_decay": NotNegative,
}
