"""The keys that our models read, beside BasicSR's. A key of type `Any` is a section that is checked by its `type`."""

from typing import Any

from csd_basicsr.host.options.values import Count, CountFromZero, Section


class TopOptions(Section):
    tuned: bool | None = None


class TrainOptions(Section):
    freeze_norm_after: CountFromZero | None = None
    pixel_opt: Any = None
    perceptual_opt: Any = None
    illumination_opt: Any = None
    reconstruction_opt: Any = None


class ValOptions(Section):
    save_decomposition: bool | None = None


class PairedTrainOptions(TrainOptions):
    ssim_opt: Any = None
    contrast_opt: Any = None


class GANTopOptions(TopOptions):
    network_d: Any = None
    network_d_local: Any = None


class GANPathOptions(Section):
    pretrain_network_d: str | None = None
    pretrain_network_d_local: str | None = None
    strict_load_d: bool | None = None
    strict_load_d_local: bool | None = None


class GANTrainOptions(TrainOptions):
    optim_d: Any = None
    gan_opt: Any = None
    local_gan_opt: Any = None
    patch_size: Count = 32
    patches_per_image: Count = 6
