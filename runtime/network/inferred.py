"""The present values of the `guess` parameters, which are saved with the weights."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Self

import torch
from torch import Tensor, nn

from apnn.compiler.layout import Guess


class Inferred(nn.Module):
    """`values` stay in float64 on the CPU, where points are prepared, wherever the network goes."""

    values: Tensor

    def __init__(self, guesses: Sequence[Guess]) -> None:
        super().__init__()
        self.names = [each.name for each in guesses]
        values = torch.tensor([each.value for each in guesses], dtype=torch.float64, device="cpu")
        self.register_buffer("values", values, persistent=bool(guesses))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        return self

    def coordinates(self) -> dict[str, Tensor]:
        """Copies, each (1, 1, 1), as emitted code reads them."""
        return dict(zip(self.names, self.values.clone()[:, None, None, None], strict=True))
