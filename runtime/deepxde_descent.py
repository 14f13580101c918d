"""The DeepXDE backend: a stock `dde.Model` takes the steps of a `Descent`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from torch import Tensor

from apnn.compiler.errors import InputError
from apnn.compiler.layout import Layout
from apnn.runtime.deepxde import CompiledData, CompiledNetwork, dde, require_supported
from apnn.runtime.training.descent import Descent, OptimizerMaker
from apnn.runtime.training.session import Session
from apnn.runtime.training.team import Team

TEST_EVERY = 100  # steps between DeepXDE's own evaluations, which its callbacks read
ENDLESS = 2**62


def through_deepxde(
    layout: Layout, team: Team, optimizer: OptimizerMaker | None, callbacks: Sequence[Any]
) -> Callable[[Session, float], None]:
    """A counterpart of `descend`. The `callbacks` are DeepXDE's."""
    require_supported(layout)
    if team.size > 1:
        raise InputError("on PyTorch DeepXDE trains in one process only. Use --backend native with torchrun")
    if optimizer is None and layout.settings.training.optimizer == "lbfgs":
        raise InputError(
            "DeepXDE's L-BFGS cannot keep to --time or --steps. Use --backend native, or problem.to_deepxde() in Python"
        )
    for each in callbacks:
        if not isinstance(each, dde.callbacks.Callback):
            raise InputError(f"{each!r} is neither a function nor one of DeepXDE's callbacks")
    return partial(_descend, optimizer=optimizer, callbacks=callbacks)


def _descend(session: Session, stop: float, optimizer: OptimizerMaker | None, callbacks: Sequence[Any]) -> None:
    net, descent = CompiledNetwork(session.objective), Descent(session, stop, optimizer)
    data, first = _Data(net, descent), session.schedule.step
    data.train_batch = descent.next_batch()
    if data.train_batch is None:
        return
    model = dde.Model(data, net)
    model.train_state.step = model.train_state.iteration = first
    model.compile(descent.optimizer, verbose=0)
    model.train(ENDLESS, display_every=TEST_EVERY, callbacks=[_NextBatch(descent), *callbacks], verbose=0)
    net.requires_grad_(False)  # DeepXDE has thawed the weights that a user's module keeps frozen
    for weight in descent.parameters:
        weight.requires_grad_()


class _Data(CompiledData):
    def __init__(self, net: CompiledNetwork, descent: Descent) -> None:
        super().__init__(net)
        self._descent = descent

    def resample_train_points(self, pde_points: bool = True, bc_points: bool = True) -> None:
        """Every step has fresh points as it is."""

    def losses_train(self, *arguments: Any, aux: Any = None) -> list[Tensor]:
        """The terms have their true values, and gradients in the descent's unit."""
        assert self.train_batch is not None
        terms = self._objective.loss_terms(self.train_batch).values()
        unit = self._descent.session.memory.loss_unit or 1.0
        return [each.detach() + (each - each.detach()) / unit for each in terms]


class _NextBatch(dde.callbacks.Callback):
    """DeepXDE calls every `on_batch_end` and then every `on_epoch_end`, and this callback before the user's."""

    def __init__(self, descent: Descent) -> None:
        super().__init__()
        self._descent = descent
        self._done = False

    def on_batch_end(self) -> None:
        # It overrules DeepXDE's stop at a NaN, from which the descent goes back instead.
        batch = self._descent.next_batch()
        self.model.stop_training = self._done = batch is None
        self.model.data.train_batch = batch or self.model.data.train_batch

    def on_train_end(self) -> None:
        self._descent.session.schedule.stopped |= not self._done
