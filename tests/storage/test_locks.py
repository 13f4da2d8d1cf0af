"""Commands at once."""

import errno
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from clips import frames, write_clip
from support import WITH_PLUGIN, checkpoint, night, script, start_training, write_image, write_pairs

from csd_basicsr import CSDError
from csd_basicsr.storage import locks

STALLING = """
import sys, time, csd_basicsr.cli, lmdb
lmdb.open = lambda *_, **__: (print("writing", flush=True), time.sleep(99))
csd_basicsr.cli.main(sys.argv[1:])
"""


def at_once(*commands):
    start = [sys.executable, "-m", "csd_basicsr"]
    processes = [subprocess.Popen([*start, *command], stdout=subprocess.PIPE, text=True) for command in commands]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0] * len(commands)
    return sorted(output.splitlines()[0] for output in outputs)


def test_one_clip_is_made_once(basicsr):
    write_clip("a.mp4", [night(seed, (120, 160)) for seed in range(100)])
    assert at_once(*[["enhance", "a.mp4", "-o", "out"]] * 2) == [
        "Enhanced 0 files into out",
        "Enhanced 1 file into out",
    ]
    assert len(frames("out/a.mp4")) == 100 and set(Path("out").iterdir()) == {
        Path("out/.csd_records"),
        Path("out/a.mp4"),
    }


def test_each_command_gets_its_own_new_folder(basicsr):
    for seed, folder in enumerate("ab"):
        write_image(f"{folder}/IMG.png", night(seed))
    at_once(["enhance", "a"], ["enhance", "b"])
    assert len({file.read_bytes() for file in Path().glob("enhanced*/IMG.png")}) == 2
    basicsr("enhance", "absent.png", status=1)
    assert not Path("enhanced-3").exists()


def test_a_set_has_one_preparer_until_that_is_killed(basicsr):
    write_pairs(".", 4)
    command = "prepare", "paired", "low", "high"
    with subprocess.Popen([sys.executable, "-c", STALLING, *command], stdout=subprocess.PIPE, text=True) as first:
        try:
            assert first.stdout.readline() == "writing\n"
            assert "Another command is at work" in basicsr(*command, status=1).err
        finally:
            first.kill()
    basicsr(*command)
    assert [path.name for path in Path("datasets/lmdb").iterdir()] == ["paired"]


@pytest.mark.usefixtures("lol")
def test_a_run_has_one_trainer_until_that_is_killed_though_its_workers_live_on(basicsr):
    endless = WITH_PLUGIN, "name=all/run", "train:total_iter=1000000", "datasets:train:num_worker_per_gpu=1"
    first = start_training(*endless)
    try:
        while not Path("experiments/all/run/options.yml").exists():
            assert first.poll() is None
            time.sleep(0.1)
        os.killpg(first.pid, signal.SIGSTOP)
        for name in ("all/run", "all"):
            assert "Another command is at work" in basicsr.train(f"name={name}", status=1).err
        first.kill()
        first.wait()
        basicsr.train("name=all/run")
    finally:
        os.killpg(first.pid, signal.SIGKILL)
    assert checkpoint("all/run").exists()


def test_the_script_of_overlaps_and_kills(basicsr):
    done = script("overlap_and_kill.py", "prepare", "--rounds", "2")
    assert done.returncode == 0 and "prepare: 2 rounds" in done.stdout, done.stderr


def test_another_programs_lock_file_is_left_alone(tmp_path):
    (theirs := tmp_path / ".sync.lock").write_text("theirs")
    locks.check_none_owned_below(tmp_path)
    assert theirs.read_text() == "theirs"


@pytest.fixture(params=["ENOSYS", "ENOLCK", "ENOTSUP"])
def without_flock(request, monkeypatch):
    def flock(*_):
        raise OSError(getattr(errno, request.param), "no locks here")

    monkeypatch.setattr("fcntl.flock", flock)
    monkeypatch.setattr(locks, "LONGEST_MARKER_WAIT", 0.2)


def marker_left_by(owner_of, machine):
    """The marker of a command on that machine, which has since been killed."""
    with locks.owning(owner_of):
        [marker] = owner_of.parent.glob(".*.owner")
        content = marker.read_text()
    with subprocess.Popen(["true"]) as ended:
        content = content.replace(str(os.getpid()), str(ended.pid), 1)
    marker.write_text(content.replace(socket.gethostname(), machine))
    return marker


@pytest.mark.usefixtures("without_flock", "lol")
def test_without_flock_a_run_starts_and_still_has_one_owner(basicsr):
    with locks.owning(Path("experiments/all/run")):
        for name in ("all/run", "all"):
            assert "Another command is at work" in basicsr.train(f"name={name}", status=1).err
    basicsr.train()
    assert checkpoint().exists() and not list(Path("experiments").rglob(".*"))


@pytest.mark.usefixtures("without_flock")
@pytest.mark.parametrize("wait", [False, True])
def test_without_flock_a_killed_owner_is_replaced_or_its_marker_is_named(wait, tmp_path):
    marker = marker_left_by(tmp_path / "run", "another-node")
    with pytest.raises(CSDError, match=f"remove {marker}"), locks.owning(tmp_path / "run", wait):
        pass
    marker.unlink()
    marker_left_by(tmp_path / "run", socket.gethostname())
    with locks.owning(tmp_path / "run", wait):
        assert marker.read_text().startswith(str(os.getpid()))
