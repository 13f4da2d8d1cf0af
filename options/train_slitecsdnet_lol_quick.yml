# The unchanged SLiteCSDNet on LOL, with our recipe. First run: basicsr prepare lol SOURCE
# Unlike the paper's recipe, it uses SOAP, small crops that grow, frozen BatchNorm and a few well-lit inputs.
# SSIM and matched L1 take the place of the VGG loss. docs/training.md says why.
name: slitecsdnet_lol_quick
model_type: CSDNetModel
num_gpu: 1  # without a GPU, the CPU is used
manual_seed: 0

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
    gt_size: 64
    batch_size_per_gpu: 6
    progressive:
      - {after: 600, gt_size: 96, batch_size_per_gpu: 4}
      - {after: 1100, gt_size: 192, batch_size_per_gpu: 3}
  val:  # scenes that prepare set aside from the training set, not the test pairs
    name: LOL-val
    type: CSDPairedDataset
    dataroot_lq: datasets/lmdb/LOL/val/low.lmdb
    dataroot_gt: datasets/lmdb/LOL/val/high.lmdb

network_g:
  type: SLiteCSDNet

train:
  total_iter: 1500
  warmup_iter: 50
  freeze_norm_after: 200
  optim_g: {type: SOAP, lr: 4.0e-3, betas: [0.95, 0.99], precondition_frequency: 20}
  scheduler: {type: CSDLinearDecayLR, decay_from: 0.5}
  max_grad_norm: 1
  ema_decay: 0.995
  pixel_opt: {type: L1Loss}
  matched_opt: {type: CSDMatchedL1Loss, loss_weight: 3}
  ssim_opt: {type: CSDSSIMLoss, loss_weight: 0.5}

val:
  val_freq: 1500
  metrics:
    psnr: {type: calculate_psnr, crop_border: 0}
    ssim: {type: calculate_ssim, crop_border: 0}

logger:
  print_freq: 100
  save_checkpoint_freq: 500
  use_tb_logger: true
