# Scores what train_csdnet_lol_quick.yml trained, on LOL's 15 test pairs.
name: csdnet_lol_quick
model_type: CSDNetModel
num_gpu: 1  # without a GPU, the CPU is used

datasets:
  test:
    name: LOL
    type: CSDPairedDataset
    dataroot_lq: datasets/lmdb/LOL/test/low.lmdb
    dataroot_gt: datasets/lmdb/LOL/test/high.lmdb
    io_backend: {type: lmdb}

network_g:
  type: CSDNet  # its other settings come from the checkpoint

path:
  pretrain_network_g: experiments/csdnet_lol_quick/models/net_g_latest.pth

val:
  save_img: true
  save_decomposition: false  # true also saves the guidance, illumination, reflectance and a feature
  metrics:
    psnr: {type: calculate_psnr, crop_border: 0}
    ssim: {type: calculate_ssim, crop_border: 0}
