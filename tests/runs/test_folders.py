from pathlib import Path
from types import SimpleNamespace

import pytest
from support import (
    checkpoint,
)

pytestmark = pytest.mark.usefixtures("lol")


def test_earlier_runs_are_kept_even_within_one_second(basicsr, monkeypatch):
    monkeypatch.setattr("csd_basicsr.runs.folders.time", SimpleNamespace(strftime=lambda _pattern: "noon"))
    for _ in range(3):
        basicsr.train("train:total_iter=1")
    assert len(list(Path("experiments").glob("*/models/net_g_latest.pth"))) == 3
    assert "another name" in basicsr.train(f"path:pretrain_network_g={checkpoint()}", status=1).err
    assert checkpoint().exists()
