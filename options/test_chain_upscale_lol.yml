# Scores what train_chain_upscale_lol.yml trained, on LOL's 15 test pairs.
name: chain_upscale_lol
model_type: CSDNetModel
scale: 2
num_gpu: 1  # without a GPU, the CPU is used

datasets:
  test:
    name: LOL-x2
    type: CSDPairedDataset
    dataroot_lq: datasets/lmdb/LOL-x2/test/low.lmdb
    dataroot_gt: datasets/lmdb/LOL-x2/test/high.lmdb
    io_backend: {type: lmdb}

network_g:
  type: CSDChain  # its stages come from the checkpoint

path:
  pretrain_network_g: experiments/chain_upscale_lol/models/net_g_latest.pth

val:
  save_img: true
  save_decomposition: false  # true also saves the guidance, illumination, reflectance and a feature
  metrics:
    psnr: {type: calculate_psnr, crop_border: 0}
    ssim: {type: calculate_ssim, crop_border: 0}
