# The first stage of the shipped `photo` weights. docs/weights.md says how to lay out the data.
name: weights_photo
model_type: CSDNetModel
num_gpu: 1  # without a GPU, the CPU is used
manual_seed: 0

datasets:
  train:
    name: mixed
    type: CSDMixedDataset
    sources:
      - kind: pairs
        share: 20
        darken: [1, 2]
        dataroot_lq: datasets/lmdb/LOL/train/low.lmdb
        dataroot_gt: datasets/lmdb/LOL/train/high.lmdb
      - kind: pairs
        share: 21
        grain: 0.4
        dataroot_lq: datasets/lmdb/SICE/train/low.lmdb
        dataroot_gt: datasets/lmdb/SICE/train/high.lmdb
      - kind: pairs
        share: 14
        dataroot_lq: datasets/lmdb/FiveK/train/low.lmdb
        dataroot_gt: datasets/lmdb/FiveK/train/high.lmdb
      - {kind: noise, share: 12, dataroot_lq: datasets/RENOIR/noisy, dataroot_gt: datasets/RENOIR/clean}
      - {kind: noise, share: 3, dataroot_lq: datasets/PolyU/noisy, dataroot_gt: datasets/PolyU/clean}
      - {kind: dim, share: 10, darken: [1, 7], grain: 0.6, dataroot_gt: datasets/night}
      - {kind: dim, share: 4, dataroot_gt: datasets/DARKFACE}
      - {kind: nights, share: 6, darken: [1, 4], dataroot_gt: datasets/lit}
      - kind: pairs
        share: 9
        dataroot_lq: datasets/lmdb/FiveK/train/high.lmdb
        dataroot_gt: datasets/lmdb/FiveK/train/high.lmdb
      - {kind: keep, share: 6, dataroot_gt: datasets/lit}
    cache_megabytes: 4000
    gt_size: 64
    zoom_out: 0.25
    stamps: 0.15
    bars: 0.02
    use_hflip: true
    batch_size_per_gpu: 16

network_g:
  type: FastCSDNet
  glare_side: 5
  glare_ratio: 2
  dropout: 0.5

train:
  total_iter: 46000
  warmup_iter: 200
  optim_g: {type: SOAP, lr: 2.0e-3, betas: [0.95, 0.99], precondition_frequency: 20, weight_decay: 0.02}
  scheduler: {type: CSDLinearDecayLR, decay_from: 0.5}
  max_grad_norm: 1
  ema_decay: 0.999
  pixel_opt: {type: L1Loss}
  matched_opt: {type: CSDMatchedL1Loss, per_channel: true}
  ssim_opt: {type: CSDSSIMLoss, loss_weight: 0.5, matched: true}

logger:
  print_freq: 1000
  save_checkpoint_freq: 2000
