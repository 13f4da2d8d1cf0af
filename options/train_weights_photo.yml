# The first stage of the shipped `photo` weights, on two ranks. It trains on the validation splits too.
# First: basicsr prepare lol SOURCE; basicsr prepare fivek SOURCE; basicsr prepare photos IMAGES --name BSDS500
name: weights_photo
model_type: CSDNetModel
num_gpu: 1  # the CPU, where there is none
manual_seed: 0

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
      - {kind: nights, share: 2, dataroot_gt: datasets/lmdb/FiveK/train/high.lmdb}
      - {kind: nights, share: 3, dataroot_gt: datasets/lmdb/BSDS500/test/low.lmdb}
      - {kind: keep, share: 2, dataroot_gt: datasets/lmdb/FiveK/train/high.lmdb}
      - {kind: keep, share: 2, dataroot_gt: datasets/lmdb/BSDS500/test/low.lmdb}
      - {kind: keep, share: 0.5, dataroot_gt: datasets/lmdb/LOL/train/high.lmdb}
    cache_megabytes: 3000
    gt_size: 64
    use_hflip: true
    batch_size_per_gpu: 14

network_g:
  type: FastCSDNet
  dropout: 0.5

train:
  total_iter: 26000
  warmup_iter: 200
  optim_g: {type: AdamW, lr: 2.0e-3, betas: [0.9, 0.99], weight_decay: 0.1}
  scheduler: {type: CSDLinearDecayLR, decay_from: 0.3}
  ema_decay: 0.999
  pixel_opt: {type: L1Loss}
  ssim_opt: {type: CSDSSIMLoss, loss_weight: 0.3}

logger:
  print_freq: 1000
  save_checkpoint_freq: 2000
