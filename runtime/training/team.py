"""The processes that train one network together, through `torch.distributed`. Alone, each exchange does nothing.

Every process has to make the same exchanges in the same order, so whatever depends on a clock, a signal or a
process' own points is agreed on before anything branches on it.
"""

from __future__ import annotations

import atexit
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from apnn.compiler.errors import ApnnError

T = TypeVar("T")

LONGEST_WAIT = timedelta(days=1)  # the leader works alone at times; a process that has died is noticed at once


@dataclass(frozen=True)
class Team:
    """`control` is a gloo group, which carries all but tensors on a GPU. Rank 0 leads."""

    rank: int = 0
    size: int = 1
    control: Any = None

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def gathered(self, value: T) -> list[T]:
        """Everybody's `value`, by rank."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value, group=self.control)
        return values

    def led(self, work: Callable[[], T]) -> T:
        """The leader alone does the `work`. Everybody gets its result, on the CPU, or its `ApnnError`."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None, None]
        if self.leads:
            try:
                outcome[0] = work()
            except ApnnError as error:
                outcome[1] = error
        distributed.broadcast_object_list(outcome, src=0, group=self.control)
        if outcome[1] is not None:
            raise outcome[1]
        result: T = outcome[0]
        return result

    def most(self, number: float) -> float:
        if self.size == 1:
            return number
        largest = torch.tensor(number, dtype=torch.float64, device="cpu")
        distributed.all_reduce(largest, distributed.ReduceOp.MAX, group=self.control)
        return largest.item()

    @torch.no_grad()
    def add_up(self, tensors: Iterable[Tensor | None], factor: float = 1.0) -> None:
        """Replace `tensors`, which share a device, by `factor` times their sums over the team."""
        if self.size == 1:
            return
        present = [each for each in tensors if each is not None]
        flat = torch.cat([each.flatten() for each in present])
        distributed.all_reduce(flat, group=None if flat.is_cuda else self.control)
        for each, total in zip(present, (factor * flat).split([each.numel() for each in present]), strict=True):
            each.copy_(total.view_as(each))

    def totals(self, terms: Mapping[str, Tensor]) -> dict[str, float]:
        values = torch.stack(list(terms.values())).detach()
        self.add_up([values])
        return dict(zip(terms, values.tolist(), strict=True))


ALONE = Team()


def present_team() -> Team:
    """The processes that `torchrun` has started, or those of the process group that the caller has made."""
    if not distributed.is_available() or not (distributed.is_initialized() or distributed.is_torchelastic_launched()):
        return ALONE
    if not distributed.is_initialized():
        distributed.init_process_group("nccl" if torch.cuda.is_available() else "gloo")
        atexit.register(distributed.destroy_process_group)
    return _team_of(distributed.group.WORLD)


@cache
def _team_of(world: Any) -> Team:
    control = distributed.new_group(backend="gloo", timeout=LONGEST_WAIT)
    return Team(distributed.get_rank(world), distributed.get_world_size(world), control)
