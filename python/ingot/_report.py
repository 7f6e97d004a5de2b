import json
import shutil
from collections.abc import Iterator, Mapping
from typing import Any


def terminal_width() -> int:
    return shutil.get_terminal_size((160, 0)).columns


class Report(Mapping[str, Any]):
    """What a command prints. `str` gives its text, and the keys are those of its `--json`."""

    def __init__(self, text: str, json_text: str) -> None:
        self._text = text
        self._fields: dict[str, Any] = json.loads(json_text)

    def __getitem__(self, key: str) -> Any:
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        return self._text.rstrip("\n")
