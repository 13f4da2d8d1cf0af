from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import AS_STOCK, LITE, WITH_PLUGIN, checkpoint, resolved_options, same_tensors

from csd_basicsr import CSDError
from csd_basicsr.host.options.option_file import OptionFile
from csd_basicsr.host.options.request import RunRequest, read_options

pytestmark = pytest.mark.usefixtures("basicsr", "lol")
TEXT = LITE.read_text()


def read(content=TEXT, *overrides):
    Path("mine.yml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_options(RunRequest(Path("mine.yml"), is_train=True, overrides=list(overrides)))


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.replace("1.0e-4", "1e-4"),
        TEXT.replace("12000", "!!float 1.2e4").replace("val_freq: 1000", "val_freq: 1e3"),
        "shared: &data {type: CSDPairedDataset, name: other}\n" + TEXT.replace("type: CSDPairedDataset", "<<: *data"),
        TEXT.replace("{type: lmdb}", "&backend {type: lmdb}", 1).replace(
            "io_backend: {type: lmdb}", "io_backend: *backend"
        ),
    ],
)
def test_other_spellings_of_a_file_read_the_same(saved):
    assert saved != TEXT and read(saved) == read()
    assert type(read(saved)["train"]["total_iter"]) is int


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("ema_decay: 0.999", "ema_dekay: 0.999", ["train:ema_dekay = 0.999", "did you mean ema_decay?"]),
        ("ema_decay: 0.999", "ema_decay: 1.5", ["train:ema_decay = 1.5", "less than 1"]),
        ("tuned: true", "ema_decay: 0.9", ["ema_decay", "belongs in train"]),
        ("  illumination_opt:", "illumination_opt:", ["illumination_opt", "belongs in train"]),
        ("tuned: true", "manual_seed: 1", ["manual_seed", "twice"]),
        ("type: LiteCSDNet", "type: LiteCsdnet", ["'LiteCsdnet'", "did you mean LiteCSDNet?"]),
        ("type: CSDPixelLoss, loss_weight", "type: CSDPixelLoss, loss_wieght", ["did you mean loss_weight?"]),
        ("calculate_psnr, crop_border: 0", "calculate_psnr, crop_border: 0, test_y_chanel: true", ["test_y_channel?"]),
        ("type: Adam", "type: Adamw", ["did you mean AdamW?"]),
        ("lr: 1.0e-4", "lr: -1.0e-4", ["lr = -0.0001"]),
        ("gt_size: 320", "gt_size: large", ["gt_size = 'large'"]),
        ("use_rot: false", "use_rott: false", ["did you mean use_rot?"]),
        ("batch_size_per_gpu: 8", "batch_size_per_gpu: 0", ["batch_size_per_gpu = 0"]),
        ("total_iter: 12000", "total_iter: 10.5", ["total_iter = 10.5"]),
        ("LOL/val/high.lmdb", "LOL/vall/high.lmdb", ["does not exist", "basicsr prepare"]),
        ("resume_state: ~", "notes: hello", ["path:notes"]),
        ("best_metric: psnr", "best_metric: pnsr", ["did you mean psnr?"]),
        ("name: litecsdnet_lol", "name: ../up", ["'../up'"]),
        ("name: litecsdnet_lol", "name: !!python/object/apply:os.mkdir [ran]", ["!!python/object/apply:os.mkdir"]),
        ("  gt_size: 320", "\tgt_size: 320", ["\\t"]),
    ],
)
def test_a_mistake_is_named_with_its_line_before_any_work(old, new, words, basicsr):
    Path("mine.yml").write_text(TEXT.replace(old, new, 1))
    message = basicsr("train", "-opt", "mine.yml", status=1).err
    line = TEXT[: TEXT.index(old)].count("\n") + 1
    assert [word for word in [f"mine.yml, line {line}", *words] if word not in message] == []
    assert not Path("experiments").exists() and not Path("ran").exists()


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["train:totl_iter=5"], "--force_yml: train:totl_iter = 5: is not a known key; did you mean total_iter?"),
        (["train:total_iter"], "should look like"),
        (["name:x=1"], "has no key or position x"),
        (["train:total_iter=none"], "total_iter: is required"),
        (["train:optim_g:betas=[__import__('os').mkdir('ran')]"], "betas"),
        (["network_g:guidance=edges"], "difference, max_edge, none"),
        (["train:scheduler={type: CosineAnnealingRestartLR, periods: [100]}"], "end before total_iter"),
        (["train:perceptual_opt={type: PerceptualLoss, layer_weights: {}, criterion: l2}"], "crashes in BasicSR"),
        (["train:gan_opt={type: GANLoss, gan_type: hinge}"], "gan_opt"),
        ([*AS_STOCK, "datasets:train:darken=[2,4]"], "darken = [2, 4]: is not read"),
        (["train:perceptul_opt=none"], "did you mean perceptual_opt?"),
        (["network_g:widths=[4.5, 8]"], "network_g:widths = 4.5"),
        (["train:pixel_opt=L1Loss"], "should be a section with a type"),
        (["datasets:train:type=CSDUnpairedDataset"], "unrelated photo"),
        (["train:my_note=hello"], "my_note"),
        (["datasets:val:type=CSDUnpairedDataset"], "only for training"),
        (["perceptual_opt=none"], "perceptual_opt: belongs in train"),
        ([*AS_STOCK, "perceptual_opt=none"], "perceptual_opt: belongs in train"),
        (["matched_opt={type: L1Loss}"], "belongs in train"),
        (["train:tuned=false"], "belongs in the top level"),
        ([*AS_STOCK, "strict_load_g=false"], "belongs in path"),
        (["train:fused=true"], "train:fused = True: is not a known key"),
        (["train:l_pix=2"], "train:l_pix = 2: is not a known key"),
        (["train:patch_size=8"], "train:patch_size = 8: is not read by this type"),
        (["model_type=CSDGANModel", "train:net_d_iters=2"], "train:net_d_iters = 2: is not read by this type"),
        (["datasets:train:sharpen=1"], "sharpen = 1: is not read by this type"),
        (["datasets:train:mean=[0.5, 0.5, 0.5]"], "mean = [0.5, 0.5, 0.5]: is not a known key"),
        (["datasets:val:darken=[2, 4]"], "darken = [2, 4]: is not read by this type"),
        (["datasets:train:io_backend:type=memcached"], "'memcached': is not a known type"),
        (["datasets:train:type=CSDMixedDataset"], "belongs in each of the sources"),
        (["train:scheduler:decay_from=1"], "less than 1"),
        (["train:perceptual_opt:vgg_weights=gone.pth"], "'gone.pth': does not exist"),
        (["plugins=[no_such_plugin]"], "cannot import no_such_plugin"),
    ],
)
def test_a_bad_override_is_refused(overrides, words):
    with pytest.raises(CSDError) as refusal:
        read(TEXT, *overrides)
    assert words in str(refusal.value) and not Path("ran").exists()


def test_every_problem_is_listed_at_once():
    with pytest.raises(CSDError, match=r"(?s)network_g:flor.*train:ema.*val:val_freq"):
        read(TEXT, "network_g:flor=0.1", "train:ema=0.9", "val:val_freq=0")


def test_overrides_are_parsed(basicsr):
    first = "train:warmup_iter=-1", "train:optim_g:lr=1e-3", "train:optim_g:betas=[0.8, 0.9]", "val:suffix=a=b #c"
    basicsr.train(*first, "--force_yml", "network_g:guidance=none", "logger:use_tb_logger=False")
    options = resolved_options()
    assert options["train"]["optim_g"] == {"type": "Adam", "lr": 0.001, "betas": [0.8, 0.9]}
    assert (options["train"]["warmup_iter"], options["val"]["suffix"]) == (-1, "a=b #c")
    assert (options["network_g"]["guidance"], options["logger"]["use_tb_logger"]) == ("none", False)


@given(st.floats(allow_nan=False, allow_infinity=False) | st.integers(), st.sampled_from(["{!r}", "{:.17e}"]))
def test_a_number_survives_an_override(number, spelling):
    file = OptionFile(LITE)
    file.override(f"number={spelling.format(number)}")
    assert file.options["number"] == pytest.approx(number, rel=1e-15, abs=0)


def test_an_override_changes_one_use_of_an_anchor_only():
    shared = TEXT.replace("psnr: {", "psnr: &psnr {").replace(
        "ssim: {type: calculate_ssim, crop_border: 0}", "b: *psnr"
    )
    metrics = read(shared, "val:metrics:b:crop_border=4")["val"]["metrics"]
    assert [metric["crop_border"] for metric in metrics.values()] == [0, 4]


@pytest.mark.parametrize(
    "content",
    [
        "",
        "- a list",
        "a: &a [*a]",
        "a: " + "[" * 5000,
        "# " + "x" * 2_000_000,
        "k0: &k0 [x, x]\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(60)),
        "# café\n".encode("cp1252") + TEXT.encode(),
    ],
    ids=["empty", "list", "circular", "deep", "large", "expanding", "cp1252"],
)
def test_what_is_no_option_file_is_named(content):
    with pytest.raises(CSDError, match=r"mine\.yml"):
        read(content)


def test_a_plugins_classes_and_keys_pass_and_the_log_file_survives(basicsr):
    own = "model_type=WatchedModel", "network_g={type: DropoutNet, width: 5}", "train:illumination_opt=none"
    basicsr.train(WITH_PLUGIN, *own, "train:my_note=hello")
    assert '"note": "hello"' in Path("run_0.jsonl").read_text()
    assert "End of training" in next(Path("experiments/run").glob("*.log")).read_text()
    assert "did you mean width?" in basicsr.train(WITH_PLUGIN, *own, "network_g:widht=5", status=1).err


def test_the_resolved_options_repeat_a_run_that_named_no_seed(basicsr):
    basicsr.train("manual_seed=none")
    basicsr("train", "-opt", "experiments/run/options.yml", "--force_yml", "name=again")
    assert same_tensors(checkpoint("run"), checkpoint("again"))
