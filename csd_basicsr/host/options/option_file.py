"""Option files and `--force_yml` as plain data, with the line that each key came from. Nothing is evaluated."""

import re
from pathlib import Path
from typing import Any

import yaml

from csd_basicsr.errors import CSDError

Keys = tuple[str, ...]
MOST_BYTES, MOST_VALUES = 1_000_000, 100_000
PLAIN_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("map", "seq", "str", "int", "float", "bool", "null", "merge")}


class _Loader(yaml.SafeLoader):
    """Reads `1e-4` as a number and a date as text, and refuses Python tags and repeated keys."""

    def __init__(self, stream: bytes | str) -> None:
        super().__init__(stream)
        self.reused: set[yaml.Node] = set()
        self.sizes: dict[yaml.Node, int] = {}

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        tag: str = super().resolve(kind, value, implicit)
        if kind is yaml.ScalarNode and implicit[0] and re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+", value):
            return "tag:yaml.org,2002:float"
        return tag if tag in PLAIN_TAGS else self.DEFAULT_SCALAR_TAG

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        is_alias = self.check_event(yaml.AliasEvent)
        node = super().compose_node(parent, index)
        assert node is not None
        if is_alias:
            self.reused.add(node)
            return node
        if node.tag not in PLAIN_TAGS:
            raise _refusal(f"the tag {node.tag.replace('tag:yaml.org,2002:', '!!')} is not allowed", node)
        if isinstance(node, yaml.MappingNode):
            seen = set()
            for key, _ in node.value:
                if not isinstance(key, yaml.ScalarNode) or (key.value in seen and key.value != "<<"):
                    raise _refusal(f"the key {key.value} is given twice, or is not a plain name", key)
                seen.add(key.value)
        # A node that contains itself has no size yet.
        self.sizes[node] = 1 + sum(self.sizes.get(child, MOST_VALUES) for child in _children(node))
        if self.sizes[node] > MOST_VALUES:
            raise _refusal(f"its aliases expand to more than {MOST_VALUES:,} values", node)
        return node

    def holds_reused(self, node: yaml.Node) -> bool:
        return node in self.reused or any(map(self.holds_reused, _children(node)))


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [value for _, value in node.value]
    return node.value if isinstance(node, yaml.SequenceNode) else []


def _refusal(problem: str, node: yaml.Node) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


class OptionFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.origins: dict[Keys, str] = {}
        self.switched_off: set[Keys] = set()  # given in the file, and then overridden with none
        self.anchor_holders: set[str] = set()  # top-level keys that others refer to, so they need no other use
        try:
            with path.open("rb") as file:
                content = file.read(MOST_BYTES + 1)
        except OSError as error:
            hint = " `basicsr options` writes ours to ./options." if isinstance(error, FileNotFoundError) else ""
            raise CSDError(f"Cannot read the option file {path}: {error.strerror}.{hint}") from error
        if len(content) > MOST_BYTES:
            raise CSDError(f"{path} is over {MOST_BYTES:,} bytes, too large for an option file.")
        self.options: dict[str, Any] = self._parse(content, (), None)
        if not isinstance(self.options, dict):
            raise CSDError(f"{path} is not an option file: it should hold keys such as name and model_type.")

    def override(self, entry: str) -> None:
        """Apply one `key:subkey=value`."""
        origin = f"{self.path} with --force_yml"
        names, equals, text = (part.strip() for part in entry.partition("="))
        keys = tuple(name.strip() for name in names.split(":"))
        if not (equals and all(keys)):
            raise CSDError(f"--force_yml {entry} should look like train:total_iter=1000.")
        if text.lower() == "none":  # BasicSR's spelling
            value = None
        elif text.startswith(("[", "{", "!", "'", '"')) or re.fullmatch(r"|~|[-+]?[\w.][-+\w.]*", text):
            value = self._parse(text, keys, origin)
        else:
            value = text  # in a path, "#" or ": " is not YAML

        section: Any = self.options
        for depth, key in enumerate(keys, 1):
            is_position = isinstance(section, list) and key.isdecimal() and int(key) < len(section)
            if not (is_position or isinstance(section, dict)):
                raise CSDError(f"--force_yml {entry}: {':'.join(keys[: depth - 1])} has no key or position {key}.")
            place = int(key) if is_position else key
            if depth == len(keys) and value is None and key in section:
                self.switched_off.add(keys)
            if depth == len(keys) or not (is_position or section.get(key) is not None):
                section[place], self.origins[keys[:depth]] = value if depth == len(keys) else {}, origin
            section = section[place]

    def origin(self, keys: Keys) -> str:
        """Where a key was given, or else the nearest section around it."""
        return self.origins.get(keys) or (self.origin(keys[:-1]) if keys else str(self.path))

    def _parse(self, content: bytes | str, keys: Keys, origin: str | None) -> Any:
        def build(node: yaml.Node, keys: Keys) -> Any:
            """Unlike PyYAML, copy what an alias refers to, so that a change to one use leaves the others alone."""
            if isinstance(node, yaml.SequenceNode):
                return [build(item, (*keys, str(position))) for position, item in enumerate(node.value)]
            if not isinstance(node, yaml.MappingNode):
                try:
                    return loader.construct_object(node)
                except (KeyError, ValueError) as error:
                    raise _refusal(f"{node.value} is not a valid {node.tag.rpartition(':')[2]}", node) from error
            loader.flatten_mapping(node)
            for key, _ in node.value:
                self.origins[(*keys, key.value)] = origin or f"{self.path}, line {key.start_mark.line + 1}"
            return {key.value: build(value, (*keys, key.value)) for key, value in node.value}

        try:
            loader = _Loader(content)
            root = loader.get_single_node()
            if isinstance(root, yaml.MappingNode) and not keys:
                self.anchor_holders = {key.value for key, value in root.value if loader.holds_reused(value)}
            return build(root, keys) if root else None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            where = f"{origin}: {':'.join(keys)}" if origin else f"{self.path}, line {line}"
            raise CSDError(f"{where}: {error.problem}.") from error
        except yaml.reader.ReaderError as error:
            raise CSDError(f"{self.path} is not UTF-8 (see position {error.position}); save it as UTF-8.") from error
        except RecursionError as error:
            raise CSDError(f"{origin or self.path} is nested too deeply.") from error
