"""A compiled spec. Nothing here imports torch until a method that needs it is called."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from apnn.compiler.errors import Diagnostic
from apnn.compiler.model import Spec
from apnn.compiler.pipeline import Compiled, compile_spec
from apnn.runtime.results import destination

if TYPE_CHECKING:
    from apnn.runtime.equations import CompiledEquations

Settings = Mapping[str, Any] | Sequence[str]


@dataclass(frozen=True)
class Problem:
    """`spec`, changed by `settings` such as "Kn=0.1", and what the compiler made of it."""

    spec: Spec
    settings: tuple[str, ...]
    compiled: Compiled = field(repr=False)

    @property
    def name(self) -> str:
        return self.compiled.model.name

    @property
    def source(self) -> str:
        """The PyTorch module."""
        return self.compiled.source

    @property
    def diagnostics(self) -> Sequence[Diagnostic]:
        """The compiler's warnings and notes."""
        return self.compiled.diagnostics

    def __str__(self) -> str:
        return self.compiled.summary

    def _repr_markdown_(self) -> str:
        return self.compiled.markdown

    def equations(self) -> CompiledEquations:
        """The module's `Equations`: its residual, initial, boundary and loss functions."""
        from apnn.runtime.equations import bind

        return bind(self.source)

    def to_deepxde(self, seed: int = 0) -> tuple[Any, Any]:
        """The data and the network of a stock `dde.Model`."""
        from apnn.runtime.deepxde import to_deepxde

        return to_deepxde(self.compiled.layout, self.equations(), seed)

    def save(self, out: str | Path, *, force: bool = False) -> None:
        """Write the module and the derivation. Earlier ones are renewed unasked, and other files beside them stay."""
        folder = Path(out)
        files = {
            destination.MODULE: self.source.encode(),
            destination.MARKDOWN: self.compiled.markdown.encode(),
            destination.LATEX: self.compiled.latex.encode(),
        }
        if destination.is_compiled_output(folder):
            for name, content in files.items():
                destination.write_file(folder / name, content)
        else:
            destination.check_folder(folder, force)
            destination.write_folder(folder, files, force)


def compile(spec: Spec | Problem, *, set: Settings = ()) -> Problem:
    """Compile a file, a library spec or a mapping. `set` is like {"Kn": 0.1} or ["loss.type=l2"]."""
    if isinstance(set, Mapping):
        set = [f"{key}={written(value)}" for key, value in set.items()]
    settings = (set,) if isinstance(set, str) else tuple(set)
    if isinstance(spec, Problem):
        return compile(spec.spec, set=spec.settings + settings) if settings else spec
    return Problem(spec, settings, compile_spec(spec, settings))


def written(value: Any) -> str:
    """A value as it stands in a setting."""
    return json.dumps(value, ensure_ascii=False, default=_plain)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
