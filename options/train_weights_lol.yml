# The shipped `lol` weights. It trains on all 485 pairs, so it validates on nothing.
# First run: basicsr prepare lol SOURCE
name: weights_lol
model_type: CSDNetModel
num_gpu: 1  # without a GPU, the CPU is used
manual_seed: 0

datasets:
  train:
    name: LOL
    type: CSDMixedDataset
    sources:
      - kind: pairs
        share: 458
        dataroot_lq: datasets/lmdb/LOL/train/low.lmdb
        dataroot_gt: datasets/lmdb/LOL/train/high.lmdb
      - kind: pairs
        share: 27
        dataroot_lq: datasets/lmdb/LOL/val/low.lmdb
        dataroot_gt: datasets/lmdb/LOL/val/high.lmdb
    gt_size: 64
    zoom_out: 0.15
    use_hflip: true
    batch_size_per_gpu: 12

network_g:
  type: FastCSDNet
  widths: [32, 48, 64]
  half_kernel: 3
  glare_side: 5
  glare_ratio: 2

train:
  total_iter: 10000
  warmup_iter: 200
  optim_g: {type: SOAP, lr: 2.5e-3, betas: [0.95, 0.99], precondition_frequency: 20, weight_decay: 0.2}
  scheduler: {type: CSDLinearDecayLR, decay_from: 0.3}
  max_grad_norm: 1
  ema_decay: 0.999
  pixel_opt: {type: L1Loss}
  ssim_opt: {type: CSDSSIMLoss, loss_weight: 1}

logger:
  print_freq: 1000
  save_checkpoint_freq: 2000
