# NIQE on whichever of these sets you have prepared, as in: basicsr prepare photos FOLDER --name LIME
name: no_reference
model_type: CSDNetModel
num_gpu: 1  # without a GPU, the CPU is used

photos: &photos {type: SingleImageDataset, optional: true}
datasets:
  test_1: {<<: *photos, name: NPE, dataroot_lq: datasets/lmdb/NPE/test/low.lmdb}
  test_2: {<<: *photos, name: NASA, dataroot_lq: datasets/lmdb/NASA/test/low.lmdb}
  test_3: {<<: *photos, name: MEF, dataroot_lq: datasets/lmdb/MEF/test/low.lmdb}
  test_4: {<<: *photos, name: LIME, dataroot_lq: datasets/lmdb/LIME/test/low.lmdb}
  test_5: {<<: *photos, name: DICM, dataroot_lq: datasets/lmdb/DICM/test/low.lmdb}
  test_6: {<<: *photos, name: ExDark, dataroot_lq: datasets/lmdb/ExDark/test/low.lmdb}

network_g:
  type: CSDGAN  # or any other generator, with its checkpoint below

path:
  pretrain_network_g: experiments/csdgan/models/net_g_latest.pth

val:
  save_img: true
  save_decomposition: false
  metrics:
    niqe: {type: calculate_niqe, crop_border: 0}
