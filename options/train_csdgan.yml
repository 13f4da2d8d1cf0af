# CSDGAN on unpaired photos, with the paper's recipe. First run: basicsr prepare unpaired DARK NORMAL
name: csdgan
model_type: CSDGANModel
num_gpu: 1  # without a GPU, the CPU is used
manual_seed: 0
tuned: true  # false trains in plain fp32, without channels-last or mixed precision

datasets:
  train:
    name: unpaired
    type: CSDUnpairedDataset
    dataroot_lq: datasets/lmdb/unpaired/train/low.lmdb
    dataroot_gt: datasets/lmdb/unpaired/train/high.lmdb  # well-lit photos of anything
    gt_size: 320
    use_hflip: true
    darken: [2, 4]  # half the inputs are divided by a factor in this range
    batch_size_per_gpu: 8
    num_worker_per_gpu: 2
  val:  # dark scenes that prepare set aside
    name: unpaired-val
    type: SingleImageDataset
    dataroot_lq: datasets/lmdb/unpaired/val/low.lmdb

network_g:
  type: CSDGAN  # any generator will do, such as {type: LiteCSDNet, residual: true}
network_d: {type: CSDPatchDiscriminator}  # judges whole crops
network_d_local: {type: CSDPatchDiscriminator}  # judges patches

train:
  total_iter: 23000  # about 200 epochs of the paper's 914 dark photos
  optim_g: &adam {type: Adam, lr: 1.0e-4, betas: [0.5, 0.999]}
  optim_d: *adam
  scheduler: {type: CSDLinearDecayLR, decay_from: 0.5}  # constant for half the run, then down to zero
  ema_decay: 0.999
  patch_size: 32
  patches_per_image: 6
  gan_opt: {type: CSDLeastSquaresGANLoss, loss_weight: 1.0, relativistic: true}
  local_gan_opt: {type: CSDLeastSquaresGANLoss, loss_weight: 1.0, relativistic: true}
  perceptual_opt: {type: CSDPerceptualLoss, perceptual_weight: 1.0, vgg_weights: ~}  # compares with the dark input
  illumination_opt: {type: CSDIlluminationLoss, loss_weight: 1.0}

val:
  val_freq: 1000
  save_img: false
  metrics:
    niqe: {type: calculate_niqe, crop_border: 0}

logger:
  print_freq: 100
  save_checkpoint_freq: 1000
  use_tb_logger: true
