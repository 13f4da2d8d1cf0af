# The second stage of `photo`, on two ranks: crisper references for the nights. First: train_weights_photo.yml
name: weights_photo_crisp
model_type: CSDNetModel
num_gpu: 1  # the CPU, where there is none
manual_seed: 1

datasets:
  train:
    name: mixed
    type: CSDMixedDataset
    sources:
      - kind: pairs
        share: 5.2
        dataroot_lq: datasets/lmdb/LOL/train/low.lmdb
        dataroot_gt: datasets/lmdb/LOL/train/high.lmdb
      - kind: pairs
        share: 0.3
        dataroot_lq: datasets/lmdb/LOL/val/low.lmdb
        dataroot_gt: datasets/lmdb/LOL/val/high.lmdb
      - kind: pairs
        share: 3.3
        dataroot_lq: datasets/lmdb/FiveK/train/low.lmdb
        dataroot_gt: datasets/lmdb/FiveK/train/high.lmdb
      - kind: pairs
        share: 0.2
        dataroot_lq: datasets/lmdb/FiveK/val/low.lmdb
        dataroot_gt: datasets/lmdb/FiveK/val/high.lmdb
      - {kind: nights, share: 2, sharpen: 0.35, dataroot_gt: datasets/lmdb/FiveK/train/high.lmdb}
      - {kind: nights, share: 3, sharpen: 0.35, dataroot_gt: datasets/lmdb/BSDS500/test/low.lmdb}
      - {kind: keep, share: 2, dataroot_gt: datasets/lmdb/FiveK/train/high.lmdb}
      - {kind: keep, share: 2, dataroot_gt: datasets/lmdb/BSDS500/test/low.lmdb}
      - {kind: keep, share: 0.5, dataroot_gt: datasets/lmdb/LOL/train/high.lmdb}
    cache_megabytes: 3000
    gt_size: 64
    use_hflip: true
    batch_size_per_gpu: 14

network_g:
  type: FastCSDNet

path:
  pretrain_network_g: experiments/weights_photo/models/net_g_latest.pth

train:
  total_iter: 5000
  warmup_iter: 200
  optim_g: {type: AdamW, lr: 7.0e-4, betas: [0.9, 0.99], weight_decay: 0.1}
  scheduler: {type: CSDLinearDecayLR, decay_from: 0.3}
  ema_decay: 0.999
  pixel_opt: {type: L1Loss}
  ssim_opt: {type: CSDSSIMLoss, loss_weight: 0.3}

logger:
  print_freq: 1000
  save_checkpoint_freq: 2000
