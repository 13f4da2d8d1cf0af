# The paper's denoising experiment: a published denoiser after the enhancer. Neither is trained here.
# dncnn_color_blind.pth (Zhang et al., 2017) is among the releases of github.com/cszn/KAIR. Any other denoiser's file will do.
name: denoise_lol
model_type: CSDNetModel
num_gpu: 1  # without a GPU, the CPU is used

datasets:
  test:
    name: LOL
    type: CSDPairedDataset
    dataroot_lq: datasets/lmdb/LOL/test/low.lmdb
    dataroot_gt: datasets/lmdb/LOL/test/high.lmdb
    io_backend: {type: lmdb}

network_g:
  type: CSDChain
  stages:
    - {weights: lite-lol}
    - {weights: dncnn_color_blind.pth}

val:
  save_img: true
  metrics:
    psnr: {type: calculate_psnr, crop_border: 0}
    ssim: {type: calculate_ssim, crop_border: 0}
    lpips: {type: csd_lpips}
