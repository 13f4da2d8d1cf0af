# Scores what train_csdgan_quick.yml trained.
name: csdgan_quick
model_type: CSDGANModel
num_gpu: 1  # without a GPU, the CPU is used

datasets:
  test_1:
    name: unpaired-val
    type: SingleImageDataset
    optional: true  # if the set is not prepared, it is left out with a remark
    dataroot_lq: datasets/lmdb/unpaired/val/low.lmdb
  test_2: {name: LIME, type: SingleImageDataset, optional: true, dataroot_lq: datasets/lmdb/LIME/test/low.lmdb}
  test_3: {name: NPE, type: SingleImageDataset, optional: true, dataroot_lq: datasets/lmdb/NPE/test/low.lmdb}

network_g:
  type: LiteCSDNet  # its other settings come from the checkpoint

path:
  pretrain_network_g: experiments/csdgan_quick/models/net_g_latest.pth

val:
  save_img: true
  save_decomposition: false  # true also saves the guidance, illumination, reflectance and a feature
  metrics:
    niqe: {type: calculate_niqe, crop_border: 0}
