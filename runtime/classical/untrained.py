"""The compiled problem without the user's choices for training, which have no bearing on a classical solution."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

from apnn.compiler.checks import sizes
from apnn.compiler.errors import SpecError
from apnn.compiler.pipeline import Compiled
from apnn.compiler.settings import Discretization

Compile = Callable[[Sequence[str]], Compiled]  # compiles the spec with further settings

# The plain loss keeps each unknown's residual in one piece.
UNTRAINED = ("network=null", "training=null", "loss=null", "loss.type=l2")


class Untrained(Compiled):
    @classmethod
    def of(cls, compile: Compile, *settings: str) -> Self:
        try:
            compiled = compile([*UNTRAINED, *settings])
        except SpecError as error:  # its remedy may be a choice for training
            raise SpecError(
                replace(each, fix="" if "`loss`" in each.fix else each.fix) for each in error.diagnostics
            ) from None
        return cls(compiled.system, compiled.settings)

    @property
    def document(self) -> dict[str, Any]:
        """Of the network only the ansatz is left, since it says which variables a solution holds."""
        kept = {name: section for name, section in super().document.items() if name not in ("loss", "training")}
        return kept | {"network": {"ansatz": self.settings.network.ansatz}}

    def with_velocity(self, velocity: Discretization) -> Self:
        """A basis is refused if the compiler would refuse it when the run is opened."""
        settings = replace(self.settings, discretization=velocity)
        if excesses := list(sizes.of_settings(self.system, settings)):
            raise SpecError(excesses)
        return replace(self, settings=settings)
