"""Option files and `--force_yml` as plain data, with the line that each key came from. Nothing is evaluated."""

import re
from pathlib import Path
from typing import Any

import yaml

from csd_basicsr.errors import CSDError

type Keys = tuple[str, ...]  # the path to one option, such as ("train", "total_iter")

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000  # once aliases are expanded, which can multiply a small file

TAG_PREFIX = "tag:yaml.org,2002:"
PLAIN_TAGS = {TAG_PREFIX + kind for kind in ("map", "seq", "str", "int", "float", "bool", "null", "merge")}
MERGE_KEY = "<<"
SCIENTIFIC_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+")

# A value after --force_yml is read as YAML if it starts like YAML, or if it is empty, a tilde, a number or one word.
YAML_OPENINGS = ("[", "{", "!", "'", '"')
SIMPLE_SCALAR = re.compile(r"|~|[-+]?[\w.][-+\w.]*")


class OptionFile:
    """An option file that has been read, and to which overrides can be applied.

    Attributes:
        options: Its content, as nested dicts and lists.
        origins: Where each key was given, in the words that start a message about it.
        switched_off: The keys that the file gives, and that were then overridden with `none`.
        anchor_holders: The top-level keys that YAML aliases refer into, and which therefore need no other use.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.origins: dict[Keys, str] = {}
        self.switched_off: set[Keys] = set()
        self.anchor_holders: set[str] = set()
        self.options: dict[str, Any] = self._parse(_read_bytes(path), keys=(), origin=None)
        if not isinstance(self.options, dict):
            raise CSDError(f"{path} is not an option file: it should hold keys such as name and model_type.")

    def override(self, entry: str) -> None:
        """Apply one `key:subkey=value`, making any section on the way that is missing. A number indexes a list."""
        origin = f"{self.path} with --force_yml"
        names, equals, text = entry.partition("=")
        keys = tuple(name.strip() for name in names.split(":"))
        if not equals or not all(keys):
            raise CSDError(f"--force_yml {entry} should look like train:total_iter=1000.")
        value = self._parse_override(text.strip(), keys, origin)

        section: Any = self.options
        for depth, key in enumerate(keys, 1):
            is_position = isinstance(section, list) and key.isdecimal() and int(key) < len(section)
            if not is_position and not isinstance(section, dict):
                parent = ":".join(keys[: depth - 1])
                raise CSDError(f"--force_yml {entry}: {parent} has no key or position {key}.")
            index = int(key) if is_position else key

            if depth == len(keys):
                if value is None and key in section:
                    self.switched_off.add(keys)
                section[index] = value
                self.origins[keys] = origin
            elif not is_position and section.get(key) is None:
                section[key] = {}
                self.origins[keys[:depth]] = origin
            section = section[index]

    def origin(self, keys: Keys) -> str:
        """Return where a key was given or, if it was left out, where the nearest section around it was."""
        if keys in self.origins:
            return self.origins[keys]
        return self.origin(keys[:-1]) if keys else str(self.path)

    def _parse_override(self, text: str, keys: Keys, origin: str) -> Any:
        """Return the value that the text after an override's `=` stands for."""
        if text.lower() == "none":  # BasicSR's spelling
            return None
        if text.startswith(YAML_OPENINGS) or SIMPLE_SCALAR.fullmatch(text):
            return self._parse(text, keys, origin)
        return text  # such as a path, in which "#" or ": " must not be read as YAML

    def _parse(self, content: bytes | str, keys: Keys, origin: str | None) -> Any:
        """Return the data in some YAML: the whole file, or else the value of `keys` that an override gives."""
        try:
            loader = _StrictLoader(content)
            root = loader.get_single_node()
            if root is None:
                return None
            if isinstance(root, yaml.MappingNode) and not keys:
                self.anchor_holders = {key.value for key, value in root.value if loader.holds_aliased_node(value)}
            return self._build(loader, root, keys, origin)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            where = f"{origin}: {':'.join(keys)}" if origin else f"{self.path}, line {line}"
            raise CSDError(f"{where}: {error.problem}.") from error
        except yaml.reader.ReaderError as error:
            raise CSDError(f"{self.path} is not UTF-8 (see position {error.position}); save it as UTF-8.") from error
        except RecursionError as error:
            raise CSDError(f"{origin or self.path} is nested too deeply.") from error

    def _build(self, loader: _StrictLoader, node: yaml.Node, keys: Keys, origin: str | None) -> Any:
        """Turn a YAML node into data, and note the origin of each key in it.

        Unlike PyYAML, this copies what an alias refers to, so that a change to one use leaves the others alone.
        """
        if isinstance(node, yaml.SequenceNode):
            items = enumerate(node.value)
            return [self._build(loader, item, (*keys, str(position)), origin) for position, item in items]

        if isinstance(node, yaml.MappingNode):
            loader.flatten_mapping(node)  # applies the merge keys
            for key, _ in node.value:
                self.origins[(*keys, key.value)] = origin or f"{self.path}, line {key.start_mark.line + 1}"
            return {key.value: self._build(loader, value, (*keys, key.value), origin) for key, value in node.value}

        try:
            return loader.construct_object(node)
        except (KeyError, ValueError) as error:
            kind = node.tag.removeprefix(TAG_PREFIX)
            raise _error_at(node, f"{node.value} is not a valid {kind}") from error


def _read_bytes(path: Path) -> bytes:
    """Return an option file's content, and refuse one that cannot be read or is too large."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        hint = " `basicsr options` writes ours to ./options." if isinstance(error, FileNotFoundError) else ""
        raise CSDError(f"Cannot read the option file {path}: {error.strerror}.{hint}") from error
    if len(content) > MAX_BYTES:
        raise CSDError(f"{path} is over {MAX_BYTES:,} bytes, too large for an option file.")
    return content


class _StrictLoader(yaml.SafeLoader):
    """A YAML loader that reads `1e-4` as a number and a date as text, and refuses Python tags and repeated keys."""

    def __init__(self, stream: bytes | str) -> None:
        super().__init__(stream)
        self.aliased_nodes: set[yaml.Node] = set()
        self.value_counts: dict[yaml.Node, int] = {}  # how many values each node holds, with aliases expanded

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        """Return the tag of a node that was written without one."""
        tag: str = super().resolve(kind, value, implicit)
        is_unquoted_scalar = kind is yaml.ScalarNode and implicit[0]
        if is_unquoted_scalar and SCIENTIFIC_NUMBER.fullmatch(value):
            return f"{TAG_PREFIX}float"
        return tag if tag in PLAIN_TAGS else self.DEFAULT_SCALAR_TAG

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        """Read the next node, and refuse it unless it is plain data of a bounded size."""
        is_alias = self.check_event(yaml.AliasEvent)
        node = super().compose_node(parent, index)
        assert node is not None
        if is_alias:
            self.aliased_nodes.add(node)
            return node

        if node.tag not in PLAIN_TAGS:
            raise _error_at(node, f"the tag {node.tag.replace(TAG_PREFIX, '!!')} is not allowed")
        if isinstance(node, yaml.MappingNode):
            _check_mapping_keys(node)
        # A child has no count yet only if it contains itself, and then it expands without end.
        child_counts = [self.value_counts.get(child, MAX_VALUES) for child in _children(node)]
        self.value_counts[node] = 1 + sum(child_counts)
        if self.value_counts[node] > MAX_VALUES:
            raise _error_at(node, f"its aliases expand to more than {MAX_VALUES:,} values")
        return node

    def holds_aliased_node(self, node: yaml.Node) -> bool:
        """Say whether an alias refers to this node, or to one inside it."""
        return node in self.aliased_nodes or any(map(self.holds_aliased_node, _children(node)))


def _check_mapping_keys(mapping: yaml.MappingNode) -> None:
    """Refuse a key that is a list or a mapping, or that is repeated, where PyYAML would keep only the last."""
    seen = set()
    for key, _ in mapping.value:
        if not isinstance(key, yaml.ScalarNode) or key.value in seen:
            raise _error_at(key, f"the key {key.value} is given twice, or is not a plain name")
        if key.value != MERGE_KEY:
            seen.add(key.value)


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [value for _, value in node.value]
    if isinstance(node, yaml.SequenceNode):
        return node.value
    return []


def _error_at(node: yaml.Node, problem: str) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
