# The shipped `lite-lol` weights, trained on two ranks. First: basicsr prepare lol SOURCE
name: weights_lite
model_type: CSDNetModel
num_gpu: 1  # the CPU, where there is none
manual_seed: 0

datasets:
  train:
    name: LOL
    type: CSDMixedDataset
    sources:
      - {kind: pairs, dataroot_lq: datasets/lmdb/LOL/train/low.lmdb, dataroot_gt: datasets/lmdb/LOL/train/high.lmdb}
    gt_size: 96
    use_hflip: true
    batch_size_per_gpu: 5
  val:
    name: LOL-val
    type: CSDPairedDataset
    dataroot_lq: datasets/lmdb/LOL/val/low.lmdb
    dataroot_gt: datasets/lmdb/LOL/val/high.lmdb

network_g:
  type: LiteCSDNet
  residual: true
  gamma: 0.33

train:
  total_iter: 4200
  warmup_iter: 50
  freeze_norm_after: 1500
  optim_g: {type: Adam, lr: 3.0e-3, betas: [0.9, 0.99]}
  scheduler: {type: CSDLinearDecayLR, decay_from: 0.3}
  ema_decay: 0.995
  pixel_opt: {type: CSDPixelLoss}
  ssim_opt: {type: CSDSSIMLoss, loss_weight: 0.1}

val:
  val_freq: 4200
  metrics:
    psnr: {type: calculate_psnr, crop_border: 0}
    ssim: {type: calculate_ssim, crop_border: 0}

logger:
  print_freq: 300
  save_checkpoint_freq: 1200
