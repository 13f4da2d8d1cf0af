# The second stage of `photo`: lit regions keep their contrast, and lamps and stamps count for less.
# Run it after train_weights_photo.yml
name: weights_photo_final
model_type: CSDNetModel
num_gpu: 1  # without a GPU, the CPU is used
manual_seed: 1

datasets:
  train:
    name: mixed
    type: CSDMixedDataset
    sources:
      - kind: pairs
        share: 24
        close_up: 0.1
        darken: [1, 1.5]
        dataroot_lq: datasets/lmdb/LOL/train/low.lmdb
        dataroot_gt: datasets/lmdb/LOL/train/high.lmdb
      - kind: pairs
        share: 32
        grain: 0.3
        darken: [1, 1.6]
        dataroot_lq: datasets/lmdb/SICE/train/low.lmdb
        dataroot_gt: datasets/lmdb/SICE/train/high.lmdb
      - kind: pairs
        share: 26
        dataroot_lq: datasets/lmdb/FiveK/train/low.lmdb
        dataroot_gt: datasets/lmdb/FiveK/train/high.lmdb
      - {kind: noise, share: 13, close_up: 0.2, dataroot_lq: datasets/RENOIR/noisy, dataroot_gt: datasets/RENOIR/clean}
      - {kind: noise, share: 4, close_up: 0.4, dataroot_lq: datasets/PolyU/noisy, dataroot_gt: datasets/PolyU/clean}
      - {kind: dim, share: 10, darken: [1, 5.5], grain: 0.6, dataroot_gt: datasets/night}
      - {kind: dim, share: 5, darken: [1, 2.5], dataroot_gt: datasets/DARKFACE}
      - {kind: nights, share: 9, darken: [1, 4], dataroot_gt: datasets/lit}
      - kind: pairs
        share: 15
        dataroot_lq: datasets/lmdb/FiveK/train/high.lmdb
        dataroot_gt: datasets/lmdb/FiveK/train/high.lmdb
      - {kind: keep, share: 5, close_up: 0.4, dataroot_gt: datasets/lit}
      - {kind: keep, share: 4, close_up: 0.3, dataroot_gt: datasets/day}
      - {kind: dim, share: 3, dataroot_gt: datasets/day}
    cache_megabytes: 6000
    gt_size: 64
    zoom_out: 0.5
    stamps: 0.25
    lamps: 0.15
    bars: 0.02
    use_hflip: true
    batch_size_per_gpu: 16

network_g:
  type: FastCSDNet
  glare_side: 7
  glare_ratio: 1.5
  dropout: 0.7

path:
  pretrain_network_g: experiments/weights_photo/models/net_g_latest.pth
  strict_load_g: false  # lets glare and dropout differ from the first stage's

train:
  total_iter: 35000
  warmup_iter: 150
  optim_g: {type: SOAP, lr: 1.6e-3, betas: [0.95, 0.99], precondition_frequency: 20, weight_decay: 0.25}
  scheduler: {type: CSDLinearDecayLR, decay_from: 0.3}
  max_grad_norm: 1
  ema_decay: 0.999
  contrast_opt: {type: CSDLitContrastLoss, loss_weight: 36}
  pixel_opt: {type: L1Loss}
  matched_opt: {type: CSDMatchedL1Loss, per_channel: true}
  ssim_opt: {type: CSDSSIMLoss, loss_weight: 0.7, matched: true}

logger:
  print_freq: 1000
  save_checkpoint_freq: 5000
