"""The data and the weights that a run's options name, at any depth."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, NamedTuple

type Options = dict[str, Any]


class NamedFile(NamedTuple):
    """A file or a folder that one option names."""

    keys: tuple[Any, ...]  # the keys and list positions that lead to the option
    path: str

    @property
    def option(self) -> str:
        """The option's name for `--force_yml`, such as `datasets:train:dataroot_lq`."""
        return ":".join(map(str, self.keys))

    @property
    def is_pictures(self) -> bool:
        """Whether the option names images, rather than weights or a list of files."""
        return _names_pictures(str(self.keys[-1]))


def named_files(section: object, keys: tuple[Any, ...] = ()) -> Iterator[NamedFile]:
    """Yield every file that the options name, or that the part of them at `keys` does."""
    if isinstance(section, dict):
        for key, value in section.items():
            yield from named_files(value, (*keys, key))
    elif isinstance(section, list):
        for position, item in enumerate(section):
            yield from named_files(item, (*keys, position))
    elif section and isinstance(section, str) and _names_a_file(str(keys[-1])):
        yield NamedFile(keys, section)


def with_path(options: Options, file: NamedFile, path: str) -> Options:
    """Return a copy that has another path in the place of this file's."""
    copy = deepcopy(options)
    section = copy
    for key in file.keys[:-1]:
        section = section[key]
    section[file.keys[-1]] = path
    return copy


def without_paths(options: Options) -> Options:
    """Return a copy that no longer says where its files and plugins are kept, nor which state it went on from."""
    copy = deepcopy(options)
    copy.pop("plugins", None)
    copy.get("path", {}).pop("resume_state", None)
    for file in list(named_files(copy)):
        copy = with_path(copy, file, "a file")
    return copy


def _names_pictures(key: str) -> bool:
    return key.startswith("dataroot") or key == "more_pairs"


def _names_a_file(key: str) -> bool:
    if _names_pictures(key):
        return True
    return key.startswith(("pretrain", "resume_state", "meta_info")) or key.endswith("weights")
