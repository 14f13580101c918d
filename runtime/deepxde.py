"""A compiled problem as the data and the network of a stock `deepxde.Model`."""

from __future__ import annotations

import contextlib
import io
import os
from collections.abc import Iterator, Sequence
from typing import Any
from unittest import mock

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from apnn.compiler.errors import InputError
from apnn.compiler.layout import Layout
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.functionals import output_state
from apnn.runtime.network.trained import TrainedNetwork
from apnn.runtime.state import Coordinates, State
from apnn.runtime.training.curvature import calibrate
from apnn.runtime.training.objective import Batch, Objective

# On import DeepXDE would save its backend in the home folder, print a banner and make a GPU torch's default device.
with (
    mock.patch.dict(os.environ, DDE_BACKEND="pytorch"),
    contextlib.redirect_stderr(io.StringIO()),
    mock.patch.object(torch, "set_default_device"),
):
    os.environ.pop("OMPI_COMM_WORLD_SIZE", None)  # under mpirun it would refuse to load with PyTorch
    import deepxde as dde

__all__ = ["CompiledData", "CompiledNetwork", "dde", "require_supported", "to_deepxde"]

InputsAndTargets = tuple[NDArray[np.float64], None]


class CompiledNetwork(dde.nn.NN):
    """The ansatz, as a map from points (n, `input_names`) to the spec's scalar outputs (n, `output_names`)."""

    def __init__(self, objective: Objective) -> None:
        super().__init__()
        layout = objective.layout
        self.objective = objective
        self.ansatz = objective.ansatz
        self.input_names = (*(each.name for each in layout.inputs), *layout.random)
        self.output_names = tuple(each.name for each in layout.outputs if not each.kinetic)

    def forward(self, points: Tensor) -> Tensor:
        objective = self.objective
        if self._input_transform is not None or self._output_transform is not None:
            raise InputError("the compiled loss would not see a transform of this network; state it in the spec")
        if points.dim() != 2 or points.shape[1] != len(self.input_names):
            wanted = ", ".join(self.input_names)
            raise InputError(f"points need one column for each of {wanted}; these have shape {tuple(points.shape)}")
        if not len(points) or not self.output_names:
            return points.new_zeros(len(points), len(self.output_names))
        at = dict(zip(self.input_names, points.to("cpu", torch.float64).T[:, :, None, None], strict=True))
        outputs = objective.equations.outputs(output_state(objective.layout, objective.equations, self._state, at))
        zeros = torch.zeros(len(points), 1, 1, device=objective.device, dtype=objective.dtype)
        return torch.cat([outputs[name] + zeros for name in self.output_names], dim=-1)[:, 0]

    def _state(self, at: Coordinates, derivatives: Sequence[tuple[str, ...]]) -> State:
        objective = self.objective
        prepared = self.ansatz.prepare(objective.exact_equations, at, derivatives, objective.random.polynomials(at))
        state: State = self.ansatz(prepared.map(lambda values: values.to(objective.device, objective.dtype)))
        return state

    def trained(self) -> TrainedNetwork:
        """A copy of the present weights, as the native backend would hand them over."""
        with torch.device("cpu"):
            return TrainedNetwork(self.objective.layout, self.objective.exact_equations, self.objective.weights())


class CompiledData(dde.data.Data):
    """The compiled loss, one entry for each of `term_names`.

    A batch holds derivatives of the inputs as well as the points, so it stays here, and the model is handed no
    training inputs. An optimiser that searches along lines gets the same batch at every step; any other, a fresh one.
    """

    num_bcs = ()  # read by `PDEPointResampler`

    def __init__(self, net: CompiledNetwork) -> None:
        self._objective = objective = net.objective
        self._columns = net.input_names
        self._settings = objective.layout.settings.training
        self.test_batch = objective.batch(0, self._settings.points, "validation")
        with torch.no_grad():
            self.term_names = tuple(objective.loss_terms(self.test_batch))
        self.train_batch: Batch | None = None
        self._batch_size: int | None = None
        self._stream: Iterator[Batch] = iter(())
        self._stream_points = 0
        self._stale = True  # whether a step has begun since `train_batch` was drawn

    def train_next_batch(self, batch_size: int | None = None) -> InputsAndTargets:
        self._batch_size, self._stale = batch_size, True
        return np.empty((0, len(self._columns))), None

    def resample_train_points(self, pde_points: bool = True, bc_points: bool = True) -> None:
        """Replace the points of every region, even under an optimiser that would keep them."""
        self.train_batch = None

    def test(self) -> InputsAndTargets:
        """The interior points of the test loss, each at the middle Gauss node of the random variables if it has any."""
        at = self.test_batch["interior"].sides[0].at
        columns = torch.broadcast_tensors(*(at[name][:, at[name].shape[1] // 2] for name in self._columns))
        return torch.cat(columns, dim=1).double().cpu().numpy(), None

    def losses_train(
        self, targets: None, outputs: Tensor, loss_fn: Any, inputs: Tensor, model: dde.Model, aux: Any = None
    ) -> list[Tensor]:
        if model.opt_name == "L-BFGS-B":
            raise InputError('on PyTorch, DeepXDE takes no steps with "L-BFGS-B". Use "L-BFGS"')
        keeps_points = isinstance(model.opt, torch.optim.LBFGS) or dde.optimizers.is_external_optimizer(model.opt_name)
        points = self._batch_size or (self._settings.polish_points if keeps_points else self._settings.points)
        if points != self._stream_points:
            self._stream = self._objective.batches(points, model.train_state.step)
            self._stream_points, self.train_batch = points, None
        if self.train_batch is None or (self._stale and not keeps_points):
            self.train_batch = next(self._stream)
        self._stale = False
        return list(self._objective.loss_terms(self.train_batch).values())

    def losses_test(
        self, targets: None, outputs: Tensor, loss_fn: Any, inputs: Tensor, model: dde.Model, aux: Any = None
    ) -> list[Tensor]:
        return list(self._objective.loss_terms(self.test_batch).values())


def require_supported(layout: Layout) -> None:
    if dde.backend.backend_name != "pytorch":
        raise InputError(f"DeepXDE is loaded with its {dde.backend.backend_name} backend; set DDE_BACKEND=pytorch")
    if layout.guesses:
        raise InputError("DeepXDE would not infer a `guess`: give it a value, or use `apnn solve --backend native`")


def to_deepxde(
    layout: Layout, equations: CompiledEquations, seed: int = 0, device: torch.device | None = None
) -> tuple[CompiledData, CompiledNetwork]:
    """The arguments of `deepxde.Model`, on `device` or else on torch's default one.

    They work in float64 if the spec or DeepXDE's default float asks for it.
    """
    require_supported(layout)
    settings = layout.settings.training
    double = "float64" in (settings.precision, dde.config.default_float())
    with torch.device("cpu"):
        objective = Objective(layout, equations, seed)
        calibrate(objective, settings.points)
    objective.to(device or torch.get_default_device(), torch.float64 if double else torch.float32)
    net = CompiledNetwork(objective)
    return CompiledData(net), net
