"""How long, from which seed and on which device a network is trained."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from apnn.compiler.errors import InputError

if TYPE_CHECKING:
    import torch

LARGEST_SEED = 2**31 - 1


@dataclass(frozen=True)
class Effort:
    """The options of `apnn.solve` that have these names."""

    time: float | None
    steps: int | None
    seed: int
    device: str


def checked_effort(time: float | None, steps: int | None, seed: int, device: str) -> Effort:
    """The numbers become Python's own, since JSON takes none of NumPy's."""
    for name, number in {"number of steps": steps or 0, "seed": seed}.items():
        if number % 1:
            raise InputError(f"the {name} must be a whole number, not {number}")
    if time is not None and not 0 < time < math.inf:
        raise InputError(f"the time must be a positive number of seconds, not {time}")
    if steps is not None and steps < 1:
        raise InputError(f"the number of steps must be at least 1, not {steps}")
    if not 0 <= seed <= LARGEST_SEED:
        raise InputError(f"the seed must be between 0 and {LARGEST_SEED}, not {seed}")
    if device not in ("auto", "cpu"):  # these two need no torch to be checked
        select_device(device)
    return Effort(time and float(time), steps and int(steps), int(seed), device)


def select_device(name: str) -> torch.device:
    """Under `torchrun`, each process takes the GPU of its rank on its machine."""
    import torch

    name = ("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else str(name)
    if name == "cuda" and "LOCAL_RANK" in os.environ:
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = ["cpu", *(["cuda"] if gpus else []), *gpus]
    if name not in present:
        raise InputError(f"there is no device '{name}' here; choose from auto, {', '.join(present)}")
    if name in gpus:
        torch.cuda.set_device(name)  # NCCL works on the current device
    return torch.device(name)
