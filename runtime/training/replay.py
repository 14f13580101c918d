"""A step of descent is hundreds of small kernels, and a GPU waits for their launches. A CUDA graph needs one launch."""

from __future__ import annotations

import gc
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

import torch
from torch import Tensor

from apnn.runtime.training.objective import Batch

Results: TypeAlias = Sequence[Tensor]
# Records some work, and gives a function that repeats it on the same memory, and the tensors that this overwrites.
Capture: TypeAlias = Callable[[Callable[[], Results]], tuple[Callable[[], None], Results]]

WARM_UPS = 2  # the libraries set themselves up on first use, which a graph must not hold
AGREEMENT = 1e-3  # relative; the same kernels differ by rounding at most, and stale points by far more


class Replayed:
    """`work` on one batch after another. The first call captures it, and the second checks the replay against it.

    Other tensors that `work` reads may change in place. All else that it depends on must stay as it is. A result
    holds until the next call.
    """

    def __init__(self, work: Callable[[Batch], Results], capture: Capture) -> None:
        self._work, self._capture = work, capture
        self._graph: _Graph | None = None
        self._checked = self._refused = False

    def __call__(self, batch: Batch) -> Results:
        if self._graph is None:
            if not self._refused:
                self._record(batch)
            return self._work(batch)
        if _form(batch) != self._graph.form:  # a batch leaves out the derivatives that vanish on it
            return self._work(batch)
        replayed = self._graph(batch)
        if self._checked:
            return replayed
        direct = self._work(_cloned(batch))  # laid out in memory as the graph's copy is
        self._checked = all((a - b).norm() <= AGREEMENT * b.norm() for a, b in zip(replayed, direct, strict=True))
        if not self._checked:
            self._refuse("its replay gave another result")
        return direct

    def _record(self, batch: Batch) -> None:
        try:
            self._graph = _Graph(self._work, batch, self._capture)
        except RuntimeError as error:
            self._refuse(str(error).partition("\n")[0])

    def _refuse(self, cause: str) -> None:
        self._graph, self._refused = None, True
        logging.getLogger(__name__).warning("warning: going on without a CUDA graph, and so more slowly: %s", cause)


class _Graph:
    """`work`, captured on a copy of a batch. Any batch of that `form` can be copied over it."""

    def __init__(self, work: Callable[[Batch], Results], batch: Batch, capture: Capture) -> None:
        own = _cloned(batch)
        self.form, self._inputs = _form(own), _tensors(own)
        self._replay, self._results = capture(partial(work, own))

    def __call__(self, batch: Batch) -> Results:
        torch._foreach_copy_(self._inputs, _tensors(batch))
        self._replay()
        return self._results


def _mapped(batch: Batch, change: Callable[[Tensor], Any]) -> Batch:
    return {name: region.map(change) for name, region in batch.items()}


def _cloned(batch: Batch) -> Batch:
    return _mapped(batch, Tensor.clone)


def _form(batch: Batch) -> object:
    return _mapped(batch, Tensor.size)


def _tensors(batch: Batch) -> list[Tensor]:
    found: list[Tensor] = []
    _mapped(batch, found.append)
    return found


def capture_on(device: torch.device) -> Capture | None:
    return partial(_cuda_graph, device) if device.type == "cuda" else None


def _cuda_graph(device: torch.device, work: Callable[[], Results]) -> tuple[Callable[[], None], Results]:
    gc.collect()  # an autograd graph that lives on would tie the weights to the stream that it ran on
    stream = torch.cuda.Stream(device)
    torch.cuda.synchronize(device)
    try:
        # `torch.cuda.graph` enters the stream too, but does not leave it after an error.
        with torch.cuda.device(device), torch.cuda.stream(stream):
            for _ in range(WARM_UPS):
                work()
            with _waiting_refused():
                work()
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                results = work()
    finally:
        torch.cuda.synchronize(device)
    return graph.replay, results


@contextmanager
def _waiting_refused() -> Iterator[None]:
    """A wait for the device raises RuntimeError. Within a capture it would, too, but torch does not tidy up there."""
    former = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # that this mode is a prototype
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(former)
