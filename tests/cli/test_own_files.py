"""`report` and `export` replace only what they wrote, and outputs that cannot be written are explained."""

import json
import shutil
from pathlib import Path

import pytest
from support import FIXTURES, needs_onnx_runtime, night, write_image

from csd_basicsr.weights import graph_file, locate

# What the reports of versions 0.1 to 0.10 share.
EARLIER_REPORT = """<!doctype html>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<body>
<h1>Comparison of runs</h1>
<script>
</script>
</body>
</html>"""


@pytest.fixture
def report(basicsr):
    shutil.unpack_archive(FIXTURES / "release_0_9.zip")
    return lambda output, status=0: basicsr("report", "experiments/paired", "-o", output, status=status)


def test_a_report_never_replaces_another_page(report):
    Path("index.html").write_text("<h1>My site</h1>")
    assert "index.html exists, and is never replaced" in report("index.html", status=1).err
    assert Path("index.html").read_text() == "<h1>My site</h1>"


def test_a_report_replaces_an_earlier_one_until_that_is_edited(report):
    Path("report.html").write_bytes(EARLIER_REPORT.encode())
    report("report.html")
    report("report.html")
    edited = Path("report.html").read_bytes().replace(b"<h2>Scores", b"<h2>Our scores")
    for name in ("report.html", "copy.html"):
        Path(name).write_bytes(edited)
        assert "never replaced" in report(name, status=1).err
        assert Path(name).read_bytes() == edited


@pytest.mark.parametrize("original", [locate("lol"), graph_file("lol", "tile")])
def test_an_export_never_replaces_another_file(original, basicsr):
    other = Path(shutil.copy(original, "."))
    for flags in ([], ["--overwrite"]):
        assert "never replaced" in basicsr("export", "-o", other, *flags, status=1).err
    assert other.read_bytes() == original.read_bytes()


@needs_onnx_runtime
def test_an_export_replaces_an_earlier_one_until_that_is_edited(basicsr, unchanging, monkeypatch):
    import onnx

    from csd_basicsr.inference import export

    shutil.copy(unchanging, "private.pth")
    Path("private.pth").chmod(0o600)
    command = "export", "--model", "private.pth", "--overwrite", "-o"
    basicsr(*command, "model.onnx")
    assert Path("model.onnx").stat().st_mode & 0o077 == 0
    model = onnx.load("model.onnx")
    monkeypatch.setattr(export, "traced", lambda *_: onnx.load("model.onnx"))  # tracing again would take seconds
    basicsr(*command, "model.onnx")

    model.graph.name = "edited"
    onnx.save(model, "copy.onnx")
    assert "never replaced" in basicsr(*command, "copy.onnx", status=1).err
    model.ClearField("doc_string")
    onnx.save(model, "earlier.onnx")
    basicsr(*command, "earlier.onnx")


@pytest.mark.parametrize("name", ["model.onnx", "model.pth"])
def test_an_onnx_file_as_the_model_is_called_what_it_is(name, basicsr):
    shutil.copy(graph_file("lol", "tile"), name)
    write_image("a.png", night(0))
    assert "it is an ONNX file" in basicsr("enhance", "a.png", "--model", name, status=1).err


def test_the_log_may_lie_in_a_new_folder(basicsr):
    write_image("a.png", night(0))
    basicsr("enhance", "a.png", "-o", "out", "--log", "out/log.jsonl")
    assert json.loads(Path("out/log.jsonl").read_text())["result"] == "out/a.png"


@pytest.mark.parametrize("name", ["x.jxl", "x.DNG", "x.wmv"])
def test_a_format_that_we_cannot_write_does_not_become_a_folder(name, basicsr):
    write_image("a.png", night(0))
    assert "a format that we cannot write" in basicsr("enhance", "a.png", "-o", name, status=1).err
    assert not Path(name).exists()
    Path(name).mkdir()
    basicsr("enhance", "a.png", "-o", name)
