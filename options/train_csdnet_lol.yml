# CSDNet on LOL, with the paper's recipe. First run: basicsr prepare lol SOURCE
name: csdnet_lol
model_type: CSDNetModel
num_gpu: 1  # without a GPU, the CPU is used
manual_seed: 0
tuned: true  # false trains in plain fp32, without channels-last or mixed precision

datasets:
  train:
    name: LOL
    type: CSDPairedDataset
    dataroot_lq: datasets/lmdb/LOL/train/low.lmdb
    dataroot_gt: datasets/lmdb/LOL/train/high.lmdb
    more_pairs: ~  # set this to datasets/lmdb/LOL/val to train on all 485 pairs, as the paper did
    io_backend: {type: lmdb}
    gt_size: 320
    use_hflip: true
    use_rot: false
    darken: [2, 4]  # half the inputs are divided by a factor in this range
    batch_size_per_gpu: 8
    num_worker_per_gpu: 2
  val:  # scenes that prepare set aside from the training set, not the test pairs
    name: LOL-val
    type: CSDPairedDataset
    dataroot_lq: datasets/lmdb/LOL/val/low.lmdb
    dataroot_gt: datasets/lmdb/LOL/val/high.lmdb
    io_backend: {type: lmdb}

network_g:
  type: CSDNet

path:
  pretrain_network_g: ~  # one of our checkpoints, or the authors' weight.pth
  resume_state: ~

train:
  total_iter: 12000  # about 200 epochs
  optim_g: {type: Adam, lr: 1.0e-4, betas: [0.5, 0.999]}
  scheduler: {type: CSDLinearDecayLR, decay_from: 0.5}  # constant for half the run, then down to zero
  ema_decay: 0.999
  pixel_opt: {type: CSDPixelLoss, loss_weight: 1.0}
  perceptual_opt: {type: CSDPerceptualLoss, perceptual_weight: 1.0, vgg_weights: ~}  # with ~, VGG-16 is downloaded
  illumination_opt: {type: CSDIlluminationLoss, loss_weight: 1.0}

val:
  val_freq: 1000
  save_img: false
  best_metric: psnr  # chooses net_g_best.pth
  metrics:
    psnr: {type: calculate_psnr, crop_border: 0}
    ssim: {type: calculate_ssim, crop_border: 0}

logger:
  print_freq: 100
  save_checkpoint_freq: 1000
  use_tb_logger: true
