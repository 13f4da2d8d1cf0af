# Scores what train_csdnet_fivek.yml trained, on FiveK's test pairs.
name: csdnet_fivek
model_type: CSDNetModel
num_gpu: 1  # without a GPU, the CPU is used

datasets:
  test:
    name: FiveK
    type: CSDPairedDataset
    dataroot_lq: datasets/lmdb/FiveK/test/low.lmdb
    dataroot_gt: datasets/lmdb/FiveK/test/high.lmdb
    io_backend: {type: lmdb}

network_g:
  type: CSDNet  # its other settings come from the checkpoint

path:
  pretrain_network_g: experiments/csdnet_fivek/models/net_g_latest.pth  # or the authors' weight.pth

val:
  save_img: true
  save_decomposition: false  # true also saves the guidance, illumination, reflectance and a feature
  metrics:
    psnr: {type: calculate_psnr, crop_border: 0}
    ssim: {type: calculate_ssim, crop_border: 0}
