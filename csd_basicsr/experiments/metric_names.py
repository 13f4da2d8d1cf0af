"""The metrics that `basicsr score` takes by name, as an option file would give them.

They stand apart from `scoring.py` so that the command's help can list them without importing torch.
"""

from typing import Any

# A metric that has the key `vgg_weights` gets the file of --vgg-weights there.
METRICS: dict[str, dict[str, Any]] = {
    "psnr": {"type": "calculate_psnr", "crop_border": 0},
    "ssim": {"type": "calculate_ssim", "crop_border": 0},
    "lpips": {"type": "csd_lpips", "vgg_weights": None},
    "lpips_alex": {"type": "csd_lpips", "backbone": "alex"},
    "dists": {"type": "csd_dists", "vgg_weights": None},
    "niqe": {"type": "calculate_niqe", "crop_border": 0},
    "brisque": {"type": "csd_brisque"},
    "loe": {"type": "csd_loe"},
    "psnr_gt_mean": {"type": "csd_psnr_gt_mean"},
    "ssim_gt_mean": {"type": "csd_ssim_gt_mean"},
}
