"""All that a training needs in order to go on as if it had never stopped. As files it is JSON and safetensors."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from apnn.compiler.errors import InputError
from apnn.runtime.results.folder import MEMORY, MEMORY_TENSORS, WEIGHTS
from apnn.runtime.training.schedule import Report


@dataclass
class Memory:
    """What training carries from one `Session.keep` to the next, besides the weights and the history.

    A new field is saved and restored with no more ado. It may hold numbers, text, None and tensors, which come back
    on the CPU, and lists, tuples and dictionaries of those.
    """

    # The schedule and the inference, which `Session` copies in and out.
    step: int = 0
    seconds: float = 0.0
    progress: float = 0.0
    warm_up: float = 0.0
    quickest_step: float = math.inf
    inference: dict[str, Any] | None = None

    # The trainer.
    stage: int = 0
    untrained_loss: float = math.nan
    until: float | None = None  # the share of the budget at which the present descent ends
    review_at: float | None = None  # the share at which the velocity basis is next looked at
    refinements: int = 0

    # Descent.
    batches: int = 0
    setbacks: int = 0
    optimizer: dict[str, Any] | None = None
    optimizer_name: str = ""
    optimizer_steps: int = 0
    loss_unit: float | None = None  # the first loss; in units of it the optimiser's statistics fit into float32

    # The head solve.
    rounds: int = 0
    position: int = 0  # in its stream of points
    pace: float | None = None  # seconds for a unit of work
    loss: float = math.inf  # on the validation points
    plenty: int = 1  # the factor on the number of points
    idle: int = 0  # rounds in a row that gained little
    polished: bool = False
    candidates: Tensor | None = None  # the features that growth has not taken yet

    def forget_optimizer(self) -> None:
        self.optimizer, self.optimizer_steps, self.loss_unit = None, 0, None

    def copy(self) -> Memory:
        return Memory(**_copied(vars(self)))


@dataclass(frozen=True)
class Checkpoint:
    weights: Mapping[str, Tensor]
    memory: Memory
    history: Sequence[Report]

    def files(self) -> dict[str, bytes]:
        tensors: dict[str, Tensor] = {}
        document = _tagged({"memory": vars(self.memory), "history": [vars(each) for each in self.history]}, tensors)
        weights = {name: _widened(values).contiguous() for name, values in self.weights.items()}
        return {
            WEIGHTS: safetensors.torch.save(weights),
            MEMORY: json.dumps(document).encode(),
            MEMORY_TENSORS: safetensors.torch.save(tensors),
        }

    @staticmethod
    def of(files: Mapping[str, bytes]) -> Checkpoint:
        """Files that are no checkpoint raise LookupError, TypeError, ValueError or SafetensorError."""
        tensors = safetensors.torch.load(files[MEMORY_TENSORS])
        readers: dict[str, Any] = {"dict": dict, "tuple": tuple, "tensor": tensors.__getitem__}
        document = json.loads(files[MEMORY], object_hook=lambda tagged: readers[tagged["is"]](tagged["of"]))
        memory = Memory(**{each.name: document["memory"][each.name] for each in fields(Memory)})
        return Checkpoint(safetensors.torch.load(files[WEIGHTS]), memory, [Report(**r) for r in document["history"]])


def _widened(values: Tensor) -> Tensor:
    return values.double() if values.is_floating_point() else values


def _copied(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.detach().to("cpu", copy=True)
    if isinstance(value, Mapping):
        return {key: _copied(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_copied, value))
    return value


def _tagged(value: Any, tensors: dict[str, Tensor]) -> Any:
    """`value` as JSON that keeps tuples and whole-number keys. Its tensors go into `tensors`."""
    if isinstance(value, Tensor):
        name = str(len(tensors))
        tensors[name] = value.clone(memory_format=torch.contiguous_format)
        return {"is": "tensor", "of": name}
    if isinstance(value, Mapping):
        return {"is": "dict", "of": [[key, _tagged(each, tensors)] for key, each in value.items()]}
    if isinstance(value, list | tuple):
        entries = [_tagged(each, tensors) for each in value]
        return entries if isinstance(value, list) else {"is": "tuple", "of": entries}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise InputError(
        f"the optimiser's state holds a {type(value).__name__}, and a checkpoint holds only tensors and numbers. "
        "Solve without `out`, and save the solution afterwards"
    )
