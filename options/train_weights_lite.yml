# The shipped `lite-lol` weights: the quick recipe goes on with larger crops. Run it after train_litecsdnet_lol_quick.yml
name: weights_lite
model_type: CSDNetModel
num_gpu: 1  # without a GPU, the CPU is used
manual_seed: 1  # draws other crops than the first stage did

datasets:
  train:
    name: LOL
    type: CSDMixedDataset
    sources:
      - kind: pairs
        share: 99
        dataroot_lq: datasets/lmdb/LOL/train/low.lmdb
        dataroot_gt: datasets/lmdb/LOL/train/high.lmdb
      - kind: keep  # LOL's inputs have few highlights to learn from
        share: 1
        dataroot_gt: datasets/lmdb/LOL/train/high.lmdb
    use_hflip: true
    gt_size: 224
    batch_size_per_gpu: 3
  val:  # scenes that prepare set aside from the training set, not the test pairs
    name: LOL-val
    type: CSDPairedDataset
    dataroot_lq: datasets/lmdb/LOL/val/low.lmdb
    dataroot_gt: datasets/lmdb/LOL/val/high.lmdb

network_g:
  type: LiteCSDNet

path:
  pretrain_network_g: experiments/litecsdnet_lol_quick/models/net_g_latest.pth

train:
  total_iter: 1100
  warmup_iter: 50
  freeze_norm_after: 0
  optim_g: {type: SOAP, lr: 3.0e-3, betas: [0.95, 0.99], precondition_frequency: 20}
  scheduler: {type: CSDLinearDecayLR, decay_from: 0.3}
  max_grad_norm: 1
  ema_decay: 0.995
  pixel_opt: {type: L1Loss}
  squared_opt: {type: CSDPixelLoss, loss_weight: 0.5}
  matched_opt: {type: CSDMatchedL1Loss, loss_weight: 3}
  ssim_opt: {type: CSDSSIMLoss, loss_weight: 0.5}

val:
  val_freq: 1100
  metrics:
    psnr: {type: calculate_psnr, crop_border: 0}
    ssim: {type: calculate_ssim, crop_border: 0}

logger:
  print_freq: 100
  save_checkpoint_freq: 500
  use_tb_logger: true
