"""The library of specs, and the JSON Schema that every spec follows."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).parent


def names() -> list[str]:
    """The library's specs, in alphabetical order."""
    return sorted(file.stem for file in _FOLDER.glob("*.yaml"))


def path(name: str) -> Path:
    """The file of the library spec `name`. Raises KeyError if there is none."""
    if name not in names():
        raise KeyError(name)
    return _FOLDER / f"{name}.yaml"


def schema() -> dict[str, Any]:
    """A fresh copy of the JSON Schema."""
    loaded: dict[str, Any] = json.loads((_FOLDER / "schema.json").read_text(encoding="utf-8"))
    return loaded
