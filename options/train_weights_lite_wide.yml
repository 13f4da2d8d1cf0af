# The second stage of `lite-lol`, on two ranks: crops as wide as the network sees. First: train_weights_lite.yml
name: weights_lite_wide
model_type: CSDNetModel
num_gpu: 1  # the CPU, where there is none
manual_seed: 0

datasets:
  train:
    name: LOL
    type: CSDMixedDataset
    sources:
      - {kind: pairs, dataroot_lq: datasets/lmdb/LOL/train/low.lmdb, dataroot_gt: datasets/lmdb/LOL/train/high.lmdb}
    gt_size: 144
    use_hflip: true
    batch_size_per_gpu: 2
  val:
    name: LOL-val
    type: CSDPairedDataset
    dataroot_lq: datasets/lmdb/LOL/val/low.lmdb
    dataroot_gt: datasets/lmdb/LOL/val/high.lmdb

network_g:
  type: LiteCSDNet

path:
  pretrain_network_g: experiments/weights_lite/models/net_g_latest.pth

train:
  total_iter: 4400
  warmup_iter: 50
  freeze_norm_after: 0
  optim_g: {type: Adam, lr: 1.5e-3, betas: [0.9, 0.99]}
  scheduler: {type: CSDLinearDecayLR, decay_from: 0.2}
  ema_decay: 0.998
  pixel_opt: {type: CSDPixelLoss}
  ssim_opt: {type: CSDSSIMLoss, loss_weight: 0.1}

val:
  val_freq: 4400
  metrics:
    psnr: {type: calculate_psnr, crop_border: 0}
    ssim: {type: calculate_ssim, crop_border: 0}

logger:
  print_freq: 300
  save_checkpoint_freq: 1200
