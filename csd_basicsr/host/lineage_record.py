"""Recording what a training or a test is made from, as it begins."""

from pathlib import Path

from csd_basicsr.host.resume import recipe
from csd_basicsr.runs.file_digests import file_digest
from csd_basicsr.runs.lineage import Lineage, Stage, code_digest, digest_of, keep_code, read_lineage
from csd_basicsr.runs.named_files import Options, named_files, without_paths
from csd_basicsr.runs.training_link import read_training, tested_checkpoint, training_folder
from csd_basicsr.user_plugins import code_in_use


def record_lineage(options: Options, opt: Options, done: int) -> None:
    """Write the digests of a run's options, files and code to its folder, and keep a copy of the plugins' code.

    `options` are as the user gave them, and `opt` has what the machine adds. The run goes on after iteration `done`.
    """
    folder = Path(opt["path"]["log"])
    code = code_in_use(options.get("plugins") or [])
    files = [file for file in named_files(options) if file.option != "path:resume_state"]
    if not opt["is_train"]:  # its summaries have a checksum for each picture already
        files = [file for file in files if not file.is_pictures]
    digests = {file.option: file_digest(file) for file in files}
    stage = Stage(done, _recipe_digest(options, opt["world_size"]), digests, code_digest(code))

    earlier = read_lineage(folder) or Lineage([])
    lineage = earlier.continued(stage)
    checkpoint = None if opt["is_train"] else tested_checkpoint(options)
    if checkpoint:
        lineage.training = read_training(training_folder(checkpoint, Path(opt["root_path"])))
    keep_code(code, folder)
    lineage.write(folder)


def _recipe_digest(options: Options, processes: int) -> str:
    """Digest the options that decide the weights, apart from paths and the seed, in which equal runs may differ."""
    comparable = without_paths(options) | {"manual_seed": None, "world_size": processes}
    return digest_of(recipe(comparable))
