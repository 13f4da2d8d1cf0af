# Fine-tunes the shipped `photo` weights on a folder of your own well-lit photos, my_photos/.
# Afterwards run: basicsr enhance night.jpg --model experiments/my_photos/models/net_g_latest.pth
name: my_photos
model_type: CSDNetModel
num_gpu: 1  # without a GPU, the CPU is used
manual_seed: 0

datasets:
  train:
    name: my_photos
    type: CSDMixedDataset
    sources:
      - {kind: nights, share: 2, dataroot_gt: my_photos}
      - {kind: keep, share: 1, dataroot_gt: my_photos}
      # - {kind: pairs, share: 2, dataroot_lq: my_pairs/dark, dataroot_gt: my_pairs/bright}
    gt_size: 64
    use_hflip: true
    batch_size_per_gpu: 16

network_g:
  type: FastCSDNet

path:
  pretrain_network_g: photo

train:
  total_iter: 2000
  optim_g: {type: AdamW, lr: 1.0e-4, betas: [0.9, 0.99]}
  scheduler: {type: CSDLinearDecayLR, decay_from: 0.3}
  ema_decay: 0.998
  pixel_opt: {type: L1Loss}
  ssim_opt: {type: CSDSSIMLoss, loss_weight: 0.3}

logger:
  print_freq: 200
  save_checkpoint_freq: 1000
