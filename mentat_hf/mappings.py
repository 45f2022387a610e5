"""A small file of names and values, typed in YAML or JSON."""

import itertools
import json
import re
from collections import Counter
from typing import Any

from hbt_pyro.cells import visible
from hbt_pyro.tables import read_text
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError

_HASH_IN_TEXT = re.compile(r"[ \t]+#[^\s#]")
_DEEPEST = 4  # An attribute, a group, a gender and its list of wordings.
_MOST_FROM_ALIASES = 100_000


def read_mapping(path: PathLike) -> Any:
    """YAML's values stay as written, so `no` and `010` can be names. No key hides an earlier one."""
    import yaml

    def as_mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if twice := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
            raise InputError(f"{path}: the name {twice[0][:60]!r} is given twice. Keep one.")
        return dict(pairs)

    def as_written(node: yaml.Node, depth: int) -> Any:
        if next(values_read) > len(text) + _MOST_FROM_ALIASES:
            raise InputError(f"{path}: its aliases (*name) unfold into too many values. Write the texts out.")
        if isinstance(node, yaml.ScalarNode):
            if not node.style and _HASH_IN_TEXT.match(text, node.end_mark.index):
                raise InputError(
                    f"{path}, line {node.end_mark.line + 1}: YAML drops all that follows the #. "
                    "Put the text in quotes; if it is a comment, put a space after the #."
                )
            curled = not node.style and re.fullmatch(r"[“‘]([^“”]*)[”’]", node.value)  # By a word processor.
            return None if node.tag.endswith(":null") else curled[1] if curled else node.value
        parts = node.value if depth < _DEEPEST else []
        if not isinstance(node, yaml.MappingNode):
            return [as_written(part, depth + 1) for part in parts]
        if node.flow_style and any(not value.value and not value.style and " " in key.value for key, value in parts):
            raise InputError(f"{path}: a comma splits a text in two. Inside braces, put each text in quotes.")
        return as_mapping([(str(key.value), as_written(value, depth + 1)) for key, value in parts])

    text, values_read = visible(read_text(path)), itertools.count()
    try:
        try:
            return json.loads(text, object_pairs_hook=as_mapping)  # YAML refuses JSON that is indented with tabs.
        except json.JSONDecodeError:
            root = yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"{path}{f', line {mark.line + 1},' if mark else ''} is neither YAML nor JSON "
            f"({getattr(error, 'problem', None) or type(error).__name__}). Put each text in straight quotes, and "
            "indent with spaces."
        ) from None
    return root and as_written(root, 0)
