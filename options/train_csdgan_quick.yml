# CSDGAN at light width on unpaired photos, with our recipe. First run: basicsr prepare unpaired DARK NORMAL
# Unlike the paper's recipe, it uses narrow networks, SOAP, small crops and frozen BatchNorm.
# SSIM and matched L1 take the place of the VGG loss. docs/training.md says why.
name: csdgan_quick
model_type: CSDGANModel
num_gpu: 1  # without a GPU, the CPU is used
manual_seed: 0

datasets:
  train:
    name: unpaired
    type: CSDUnpairedDataset
    dataroot_lq: datasets/lmdb/unpaired/train/low.lmdb
    dataroot_gt: datasets/lmdb/unpaired/train/high.lmdb  # well-lit photos of anything
    gt_size: 64
    use_hflip: true
    darken: [2, 4]  # half the inputs are divided by a factor in this range
    batch_size_per_gpu: 6
  val:  # dark scenes that prepare set aside
    name: unpaired-val
    type: SingleImageDataset
    dataroot_lq: datasets/lmdb/unpaired/val/low.lmdb

network_g: {type: LiteCSDNet, residual: true}
network_d: {type: CSDPatchDiscriminator, width: 8}  # judges whole crops
network_d_local: {type: CSDPatchDiscriminator, width: 8}  # judges patches

train:
  total_iter: 1200
  warmup_iter: 50
  freeze_norm_after: 200
  optim_g: {type: SOAP, lr: 2.0e-3, betas: [0.9, 0.99], precondition_frequency: 20}
  optim_d: {type: Adam, lr: 1.0e-3, betas: [0.5, 0.999]}
  scheduler: {type: CSDLinearDecayLR, decay_from: 0.3}
  max_grad_norm: 1
  ema_decay: 0.99
  patch_size: 32
  patches_per_image: 1
  gan_opt: {type: CSDLeastSquaresGANLoss}
  local_gan_opt: {type: CSDLeastSquaresGANLoss}
  matched_opt: {type: CSDMatchedL1Loss, loss_weight: 3}  # this loss and the next compare with the brightened input
  ssim_opt: {type: CSDSSIMLoss, loss_weight: 2}
  illumination_opt: {type: CSDIlluminationLoss}

val:
  val_freq: 1200
  metrics:
    niqe: {type: calculate_niqe, crop_border: 0}

logger:
  print_freq: 100
  save_checkpoint_freq: 500
  use_tb_logger: true
