# Enhance, then denoise: a frozen LiteCSDNet, and a small RIDNet in the role of the paper's CBDNet.
name: chain_denoise_lol
model_type: CSDNetModel
num_gpu: 1  # without a GPU, the CPU is used
manual_seed: 0

datasets:
  train:
    name: LOL
    type: CSDPairedDataset
    dataroot_lq: datasets/lmdb/LOL/train/low.lmdb
    dataroot_gt: datasets/lmdb/LOL/train/high.lmdb
    io_backend: {type: lmdb}
    gt_size: 128
    use_hflip: true
    use_rot: true
    batch_size_per_gpu: 8
    num_worker_per_gpu: 2
  val:  # scenes that prepare set aside from the training set, not the test pairs
    name: LOL-val
    type: CSDPairedDataset
    dataroot_lq: datasets/lmdb/LOL/val/low.lmdb
    dataroot_gt: datasets/lmdb/LOL/val/high.lmdb
    io_backend: {type: lmdb}

network_g:
  type: CSDChain
  stages:
    - network: {type: LiteCSDNet}
      weights: experiments/litecsdnet_lol/models/net_g_latest.pth  # from train_litecsdnet_lol.yml
      frozen: true
    - network: {type: RIDNet, in_channels: 3, mid_channels: 32, out_channels: 3, num_block: 2, rgb_mean: [0, 0, 0]}

train:
  total_iter: 3000
  optim_g: {type: Adam, lr: 5.0e-4}
  scheduler: {type: CSDLinearDecayLR, decay_from: 0.5}
  ema_decay: 0.999
  pixel_opt: {type: L1Loss}

val:
  val_freq: 1000
  save_img: false
  best_metric: psnr  # chooses net_g_best.pth
  metrics:
    psnr: {type: calculate_psnr, crop_border: 0}
    ssim: {type: calculate_ssim, crop_border: 0}

logger:
  print_freq: 100
  save_checkpoint_freq: 1000
  use_tb_logger: true
