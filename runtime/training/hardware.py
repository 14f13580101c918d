"""What training asks of its device: batches that keep it busy, and float32 with all of its digits."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch

from apnn.compiler.layout import Layout
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.training.objective import Objective

GPU_POINTS = 4  # times those of a processor. The processor prepares them, so with more the GPU would wait
BYTES_PER_ENTRY = 2000  # for each number that the heads give: room for all that the backward pass keeps, twice


def sized_for(device: torch.device, layout: Layout, equations: CompiledEquations) -> Layout:
    """`layout`, with as many points a step as suit the `device`. The compiler's default suits a processor."""
    if device.type != "cuda":
        return layout
    settings, memory = layout.settings, torch.cuda.get_device_properties(device).total_memory
    fitting = memory // (BYTES_PER_ENTRY * Objective(layout, equations).entries_per_point)
    points = settings.training.points
    while 2 * points <= min(GPU_POINTS * settings.training.points, fitting):
        points *= 2
    return replace(layout, settings=replace(settings, training=replace(settings.training, points=points)))


@contextmanager
def full_precision() -> Iterator[None]:
    """No TF32 or bfloat16 inside products of float32, whatever the program has chosen. Its choice comes back after.

    torch has an older switch and newer ones, and raises an error on reading the older while they disagree.
    """
    backends: Any = torch.backends
    switches = [backends.cuda.matmul, backends.mkldnn.matmul, backends.cudnn.conv, backends.cudnn.rnn]
    chosen = [each.fp32_precision for each in switches]
    for each in switches:
        each.fp32_precision = "ieee"
    older = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(older)
        for each, precision in zip(switches, chosen, strict=True):
            each.fp32_precision = precision
