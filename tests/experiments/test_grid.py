"""`basicsr grid`, and `make reproduce`."""

import json
import shutil
import signal
import statistics
import subprocess
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import LITE, OPTIONS, QUICK, checkpoint, read_scores, resolved_options, script, write_pairs

from csd_basicsr.cli import main
from csd_basicsr.experiments import time_budget
from csd_basicsr.experiments.ablations import rows_of
from csd_basicsr.experiments.planned_run import _Processes, finish_runs
from csd_basicsr.host.options.option_file import OptionFile
from csd_basicsr.host.sampler import phases_of

in_a_run = pytest.mark.usefixtures("basicsr", "lol")
TEST = OPTIONS / "test_litecsdnet_lol.yml"
GRID = "--train", LITE, "--force_yml", *QUICK, "train:total_iter=2"


@in_a_run
def test_a_grid_writes_its_table_and_redoes_only_what_is_missing(basicsr):
    command = "grid", "paper_order", "--test", TEST, *GRID
    assert "did you mean ema_decay?" in basicsr(*command, "train:ema_dekay=0.9", status=1).err
    assert basicsr(*command).out.count("Finished") == 1
    first = read_scores("results/grid/table.csv")

    again = basicsr(*command, "--seeds=2").out
    scores = read_scores("results/grid/table.csv")
    assert again.count("Finished") == 1 and first.items() < scores.items()
    psnr = [scores[f"paper_order_seed{seed}"]["LOL psnr"] for seed in (0, 1)]
    assert psnr[0] != psnr[1] and f"{statistics.mean(psnr):.3f} ± {statistics.stdev(psnr):.3f}" in again
    assert resolved_options("experiments/grid/paper_order_seed1")["network_g"]["unit_order"] == "paper"
    assert "other settings" in basicsr(*command, "train:total_iter=3", status=1).err


@in_a_run
def test_any_file_runs_over_seeds_and_is_scored_by_its_validation(basicsr):
    basicsr("grid", "--seeds=2", "--jobs=2", *GRID)
    table = read_scores("results/grid/table.csv")
    for seed in (0, 1):
        validated = read_scores(f"experiments/grid/base_seed{seed}/scores/LOL-val_2.csv").values()
        assert table[f"base_seed{seed}"]["LOL-val psnr"] == pytest.approx(statistics.mean(s["psnr"] for s in validated))


@in_a_run
def test_a_running_grid_refuses_a_second_and_a_signal_stops_all_of_it(basicsr):
    endless = "grid", "--seeds=2", *GRID, "train:total_iter=100000", "logger:save_checkpoint_freq=2"
    with subprocess.Popen([sys.executable, "-m", "csd_basicsr", *endless]) as process:
        while not checkpoint("grid/base_seed0", 2).exists() and process.poll() is None:
            time.sleep(0.1)
        try:
            assert "Another command is at work" in basicsr(*endless, status=1).err
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 143
    assert list(Path("experiments/grid/base_seed0").glob("*/*.state"))
    assert not Path("experiments/grid/base_seed1").exists() and not list(Path("results").glob("**/means.json"))


@in_a_run
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["layout", *GRID], "No grid or row is called layout"),
        (["divide", "--repeat", "Arc_f_guided", *GRID], "the rows are CSDNet_a"),
        (["--name=../up", *GRID], "cannot be empty or absolute"),
        ([*GRID, "val=none"], "the table would be empty"),
    ],
)
def test_a_bad_grid_is_refused_before_any_run(arguments, words, basicsr):
    assert words in basicsr("grid", *arguments, status=1).err and not Path("experiments").exists()


@pytest.fixture
def begun(basicsr, monkeypatch):
    """A grid of one seed on data of its own, and the command that adds a second. Its runs stay in this process."""

    def call(_processes, _name, arguments):
        assert main(arguments) == 0

    class OneThread(ThreadPoolExecutor):  # a training must be in the main thread, to handle signals
        def submit(self, work, *arguments):
            (future := Future()).set_result(work(*arguments))
            return future

    monkeypatch.setattr(_Processes, "call", call)
    monkeypatch.setattr("csd_basicsr.experiments.planned_run.ThreadPoolExecutor", OneThread)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for seed, part in enumerate(("our485", "eval15")):
        write_pairs(f"source/{part}", 4, seed=seed)
    basicsr("prepare", "lol", "source", "--val=1")
    Path("grid_plugin.py").write_text("GAIN = 1")
    shutil.copy(LITE, "train.yml")
    command = "grid", "--test", TEST, *GRID, "plugins=[grid_plugin.py]", "--train=train.yml"
    basicsr(*command)
    yield (*command, "--seeds=2")
    del sys.modules["grid_plugin"]


def change_pictures(part):
    write_pairs(f"source/{part}", 4, seed=7)
    assert main(["prepare", "lol", "source", "--val=1", "--overwrite"]) == 0


def change_plugin(_part=None):
    Path("grid_plugin.py").write_text("GAIN = 2.5")
    del sys.modules["grid_plugin"]


CHANGES = [(change_pictures, "our485"), (change_pictures, "eval15"), (change_plugin, None)]


@pytest.mark.parametrize(("change", "part"), CHANGES)
def test_a_grid_refuses_seeds_on_other_data_or_code(change, part, begun, basicsr):
    change(part)
    assert "from before these changed" in basicsr(*begun, status=1).err
    assert not Path("experiments/grid/base_seed1").exists()


@pytest.mark.parametrize(("change", "part"), CHANGES)
def test_a_change_while_a_grid_is_at_work_gives_no_table(change, part, begun, basicsr, monkeypatch):
    def change_and_finish(runs, jobs):
        change(part)
        return finish_runs(runs, jobs)

    table = Path("results/grid/table.md").read_text()
    monkeypatch.setattr("csd_basicsr.experiments.grid.finish_runs", change_and_finish)
    assert "cannot share a table" in basicsr(*begun, status=1).err
    assert Path("results/grid/table.md").read_text() == table


def test_a_grid_stops_once_its_option_file_is_edited(begun, basicsr, monkeypatch):
    def call(*_arguments):
        Path("train.yml").write_text(LITE.read_text().replace("use_hflip: true", "use_hflip: false"))

    monkeypatch.setattr(_Processes, "call", call)
    assert "was edited meanwhile" in basicsr(*begun, status=1).err


def test_a_grid_goes_on_with_the_same_pictures_and_keeps_an_edited_table(begun, basicsr):
    basicsr("prepare", "lol", "source", "--val=1", "--overwrite")
    Path("results/grid/table.md").write_text("my notes")
    assert "±" in basicsr(*begun).out
    assert [file.read_text() for file in Path("results/grid").glob("table_archived_*")] == ["my notes"]


@pytest.mark.parametrize("with_plugin", [False, True])
def test_a_grid_of_format_1_goes_on_only_without_plugins(with_plugin, begun, basicsr):
    command = [word for word in begun if with_plugin or not str(word).startswith("plugins=")]
    basicsr(*command, "--name=old", "--seeds=1")
    record = json.loads(Path("results/old/grid.json").read_bytes())
    del record["digests"]
    Path("results/old/grid.json").write_text(json.dumps(record | {"format": 1}))
    for file in Path().glob("*/old/*/lineage.json"):
        file.unlink()
    outcome = basicsr(*command, "--name=old", status=int(with_plugin))
    assert "the code of the plugins" in outcome.err if with_plugin else "±" in outcome.out


@in_a_run
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("type: LiteCSDNet", "type: CSDNet", "it was made with type: LiteCSDNet"),
        ("LOL/test/high", "LOL/absent/high", "absent"),
        ("LOL/test/high", "LOL/train/high", "no partner"),
        ("calculate_psnr", "calculate_pnsr", "did you mean"),
        ("num_gpu: 1", "scale: 2\nnum_gpu: 1", "scale"),
    ],
)
def test_a_test_file_that_does_not_fit_is_refused_before_any_training(old, new, words, basicsr):
    Path("test.yml").write_text(TEST.read_text().replace(old, new))
    assert words in basicsr("grid", "--test=test.yml", *GRID, status=1).err
    assert not Path("experiments").exists()


def test_grids_and_rows_add_up():
    assert len(rows_of(["layouts", "CSDNet_a", "CSDNet_b", "Arc_f_guided"])) == 14


@given(st.sampled_from(sorted(OPTIONS.glob("train_*csdnet_lol*.yml"))), st.floats(1, 1e5))
def test_a_budget_is_used_but_not_passed(path, seconds):
    def cost(_step, phase):
        return 0.01 + 1e-5 * phase.batch * phase.gt_size**2

    def whole(options):
        phases, total = phases_of(options["datasets"]["train"]), options["train"]["total_iter"]
        return sum(cost(None, max(phase for phase in phases if phase.after <= done)) for done in range(total))

    file = OptionFile(path)
    unscaled = whole(file.options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time_budget, "training_step", lambda _options: None)
        patch.setattr(time_budget, "_step_seconds", cost)
        fit = time_budget.fit(file.options, seconds)
    for override in fit.overrides:
        file.override(override)
    assert whole(file.options) == pytest.approx(fit.seconds, rel=0.05) and fit.seconds <= seconds * 1.001
    assert fit.seconds > 0.1 * min(seconds, unscaled)


@in_a_run
def test_reproduce_runs_both_recipes_on_both_sets_and_goes_on_where_it_stopped(random_vgg):
    command = "reproduce.py", "--minutes=0.05", "--networks", "LiteCSDNet", "--vgg_weights", random_vgg, "--name=small"
    first = script(*command)
    assert first.returncode == 0, first.stderr
    table = Path("results/small/table.md").read_text()
    for data_set in ("LOL", "FiveK"):
        for recipe in ("paper", "quick"):
            name = f"small/litecsdnet_{data_set.lower()}_{recipe}"
            means = json.loads(Path("results", name, "means.json").read_text())
            assert f"{means[f'{data_set} psnr']:.2f} / {means[f'{data_set} ssim']:.3f}" in table
            trained = resolved_options(f"experiments/{name}")
            assert ("LOL" in str(trained["datasets"])) == (data_set == "LOL")
            assert (trained["train"]["optim_g"]["type"] == "SOAP") == (recipe == "quick")
    assert table.count("18.72 / 0.781") == 2 and "not the recipes' scores" in table

    Path("results/small/litecsdnet_lol_quick/means.json").unlink()
    again = script(*command).stdout
    assert again.count("Finished") == 1 and "Timing" not in again
    assert Path("results/small/table.md").read_text() == table
