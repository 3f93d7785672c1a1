"""Reads YAML with every value left as text, so that `007` and `no` can be names."""

import re
import unicodedata
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from edge_summarizer.errors import ConfigError

LARGEST_BYTES = 2**20
# Each value counts this much beside its text, so that the limit also stops aliases of many small values.
VALUE_BYTES = 16
# The keys under these are names of the user's own, and may be any text.
NAMED_SECTIONS = {"zones", "lines"}
# These turn something on by being there, also with nothing under them.
SWITCHES = {"clips"}
NULLS = {"", "~", "null", "Null", "NULL"}


class _TextLoader(yaml.BaseLoader):
    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        # Text copied from a web page is often indented with no-break spaces.
        self.buffer = self.buffer.replace("\N{NO-BREAK SPACE}", " ")

    def construct_document(self, node: yaml.Node) -> Any:
        _check_expanded_size(node)
        return super().construct_document(node)

    def construct_scalar(self, node: yaml.ScalarNode) -> Any:
        # YAML joins a line that is indented too far to the value above. A password would then
        # end up in a name or a path, and from there in the log.
        if node.style is None:
            is_joined = node.end_mark.line > node.start_mark.line
            if is_joined or re.match(r"(?i)password[:= ]", node.value):
                raise ValueError(
                    f"line {node.end_mark.line + 1} is read as part of another key's value. "
                    "Check its indentation, and write it as `key: value`"
                )
        return super().construct_scalar(node)

    def construct_mapping(
        self, node: yaml.MappingNode, deep: bool = False, has_names: bool = False
    ) -> dict[Any, Any]:
        mapping: dict[str, Any] = {}
        seen = set()
        for key_node, value_node in node.value:
            key, line = key_node.value, key_node.start_mark.line + 1
            # Anything else is a mistyped line, which may hold a password and so is not quoted back.
            if not (isinstance(key, str) and (has_names or re.fullmatch(r"(?i)(?!password )[\w .-]+", key))):
                raise ValueError(f"line {line} should read `key: value`, with a space after the colon")
            key = unicodedata.normalize("NFC", key.strip())
            if key in seen:
                raise ValueError(f"line {line} repeats the key {printable(key)}. Keep one of the two")
            seen.add(key)
            # A key with no value keeps its default, like a section whose lines are all commented out.
            if key in NAMED_SECTIONS and isinstance(value_node, yaml.MappingNode):
                mapping[key] = self.construct_mapping(value_node, has_names=True)
            elif key in SWITCHES and _is_null(value_node) and not value_node.value:
                mapping[key] = {}
            elif not _is_null(value_node):
                mapping[key] = self.construct_object(value_node, deep=True)
        return mapping


def printable(key: str) -> str:
    """The key as an error message shows it, on one line."""
    return key if key.isprintable() else repr(key)


def _check_expanded_size(root: yaml.Node) -> None:
    """Counts a value each time that an alias repeats it, and gives up as soon as there is too much."""
    size, waiting = 0, [root]
    while waiting:
        node = waiting.pop()
        if isinstance(node, yaml.ScalarNode):
            size += len(node.value)
        else:
            is_mapping = isinstance(node, yaml.MappingNode)
            children = list(chain.from_iterable(node.value)) if is_mapping else node.value
            size += VALUE_BYTES * len(children)
            waiting += children
        if size > LARGEST_BYTES:
            raise ValueError("with its aliases written out, this holds too many values for a config file")


def _is_null(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.style is None and node.value in NULLS


def read_document(path: Path, first_key: str = "camera") -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_BYTES + 1)
        if len(content) > LARGEST_BYTES:
            raise ValueError("this is over 1 MB, too large for a config file")
        document = yaml.load(content, _TextLoader) or {}
    except OSError as error:
        problem = f"cannot read the config file: {error.strerror}"
    except yaml.MarkedYAMLError as error:
        # Its own text quotes the line, password and all.
        problem = _syntax_problem(error)
    except yaml.YAMLError:
        problem = "this is not a text file in UTF-8. Save it again with that encoding"
    except RecursionError:
        problem = "this is nested too deeply for a config file"
    except ValueError as error:
        problem = str(error)
    else:
        if isinstance(document, dict):
            return document
        problem = f"this should hold `key: value` lines, starting with `{first_key}:`"
    raise ConfigError(f"{path}: {problem}")


def _syntax_problem(error: yaml.MarkedYAMLError) -> str:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    if "'\\t'" in (error.problem or ""):
        return f"line {line} has a tab. YAML takes only spaces"
    if "'`'" in (error.problem or ""):
        return f"line {line} has a backtick. Delete the ``` lines that came along from a web page"
    return f"line {line} is not valid YAML. Check its indentation, and quote a value that holds `: ` or ` #`"
