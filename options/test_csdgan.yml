# Scores what train_csdgan.yml trained. test_no_reference.yml has the paper's benchmarks.
name: csdgan
model_type: CSDGANModel
num_gpu: 1  # without a GPU, the CPU is used

datasets:
  test_1:
    name: unpaired-val
    type: SingleImageDataset
    optional: true  # if the set is not prepared, it is left out with a remark
    dataroot_lq: datasets/lmdb/unpaired/val/low.lmdb
  test_2:
    name: LOL
    type: CSDPairedDataset
    optional: true
    dataroot_lq: datasets/lmdb/LOL/test/low.lmdb
    dataroot_gt: datasets/lmdb/LOL/test/high.lmdb

network_g:
  type: CSDGAN  # its other settings come from the checkpoint

path:
  pretrain_network_g: experiments/csdgan/models/net_g_latest.pth  # or the authors' CSDGAN/weight.pth

val:
  save_img: true
  save_decomposition: false  # true also saves the guidance, illumination, reflectance and a feature
  metrics:
    niqe: {type: calculate_niqe, crop_border: 0}
    psnr: {type: calculate_psnr, crop_border: 0}  # only where there are references
    ssim: {type: calculate_ssim, crop_border: 0}
