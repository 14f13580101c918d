"""A solved problem, whatever solved it."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from apnn.compiler.errors import InputError
from apnn.compiler.layout import Output
from apnn.compiler.pipeline import Compiled
from apnn.runtime.approximation import Approximation
from apnn.runtime.equations import CompiledEquations, bind
from apnn.runtime.results import folder
from apnn.runtime.results.destination import check_folder, write_folder
from apnn.runtime.results.domain import Array, Domain, mesh
from apnn.runtime.results.outputs import Outputs
from apnn.runtime.results.record import Record
from apnn.runtime.results.snapshot import compile_snapshot, output_settings
from apnn.runtime.results.statistics import SAMPLES, Reduction, Statistics

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure

EXACT_POINTS = 2048
MOST_SAMPLES = 2**20


class Solution:
    """`record` says how it was found and whether to trust it. `domain` holds its coordinates, by name."""

    def __init__(
        self,
        compiled: Compiled,
        equations: CompiledEquations,
        approximation: Approximation,
        record: Record,
        files: Mapping[str, bytes],
    ) -> None:
        """`files` are those of its run folder, less the record and the weights."""
        self.compiled, self.equations, self.approximation = compiled, equations, approximation
        self.record, self.files = record, files
        self.domain = Domain(compiled)
        self._additions: list[str] = []

    def __repr__(self) -> str:
        return self.record.summary()

    @property
    def outputs(self) -> dict[str, Output]:
        return {each.name: each for each in self.compiled.layout.outputs}

    @property
    def history(self) -> dict[str, list[Any]]:
        """The loss and its terms during training, by column. A classical solution has none."""
        return folder.read_history(self.files[folder.HISTORY]) if folder.HISTORY in self.files else {}

    def with_outputs(self, /, *names: str, **expressions: str) -> Solution:
        """The same solution with more outputs: unknowns and definitions of the spec by name, or new expressions."""
        wanted = {name: None for name in names if name not in self.outputs} | expressions
        if not wanted:
            return self
        extended = copy.copy(self)
        extended._additions = [*self._additions, *output_settings(self.compiled, wanted)]
        extended.compiled = compile_snapshot(self.files, Path(), extended._additions)
        extended.equations = bind(extended.compiled.source)
        return extended

    def with_distributions(self) -> Solution:
        """The same solution with its kinetic unknowns among the outputs."""
        return self.with_outputs(*(each.symbol.label for each in self.compiled.model.unknowns if each.kinetic))

    def evaluate(
        self,
        at: Mapping[str, ArrayLike | Tensor] | None = None,
        /,
        *,
        outputs: Sequence[str] | None = None,
        quantiles: Sequence[float] = (),
        sobol: bool = False,
        samples: int = SAMPLES,
        **coordinates: ArrayLike | Tensor,
    ) -> dict[str, Any]:
        """The `outputs` named, or all that the coordinates determine, as arrays of the coordinates' common shape.

        Given any torch tensor, it returns tensors that autograd can differentiate. Without values of the random
        variables an output gives NAME_mean and NAME_std, and on request NAME_q0.05, NAME_sobol_z, NAME_sobol_total_z.
        """
        given = {**(at or {}), **coordinates}
        points, shape = self.domain.checked(given)
        if self.record.method != "network" and any(values.requires_grad for values in points.values()):
            raise InputError('autograd does not reach a classical solution. Use, say, with_outputs(slope="dx(rho)")')
        if outputs is None:
            solution = self.with_distributions() if set(self.domain.names("velocity")) <= points.keys() else self
        else:
            outputs = [outputs] if isinstance(outputs, str) else outputs
            solution = self.with_outputs(*outputs)
        chosen = solution._determined(points, outputs)
        reductions = self._reductions(points, quantiles, sobol, samples)
        for name in self.domain.names("time", "space", "parameter", "velocity"):
            if name not in points:  # no chosen output depends on it
                points[name] = torch.from_numpy(self.domain[name].at([0.5])).expand(shape.numel())
        evaluator = solution._evaluator()
        columns = {k: v for each in reductions for k, v in evaluator.columns(points, chosen, each).items()}
        if any(isinstance(values, Tensor) for values in given.values()):
            return {name: values.reshape(shape) for name, values in columns.items()}
        return {name: values.detach().reshape(shape).numpy() for name, values in columns.items()}

    def grid(self, given: Mapping[str, ArrayLike], count: int | None = None) -> dict[str, Array]:
        """The axes `given`, and whole axes for the other coordinates that the outputs need."""
        kinetic = all(each.kinetic for each in self.outputs.values()) or given.keys() & self.domain.names("velocity")
        needed = self.domain.names("time", "space", "parameter") + (self.domain.names("velocity") if kinetic else [])
        return self.domain.axes(given, needed, count)

    def to_xarray(self, at: Mapping[str, ArrayLike] | None = None, /, **keywords: Any) -> xarray.Dataset:
        """The outputs on a grid. It takes the arguments of `evaluate`, with each coordinate a number or an axis."""
        import xarray

        options = {
            name: keywords.pop(name) for name in ("outputs", "quantiles", "sobol", "samples") if name in keywords
        }
        given = {**(at or {}), **keywords}
        axes = self.grid(given)
        columns = self.evaluate(mesh(axes), **options)
        record = self.record
        attributes = {"name": record.name, "method": record.method, "verdict": record.verdict, **record.versions}
        dataset = xarray.Dataset({name: (tuple(axes), values) for name, values in columns.items()}, axes, attributes)
        return dataset.squeeze([name for name, values in given.items() if np.ndim(values) == 0])

    def plot(
        self,
        out: str | Path | None = None,
        *,
        kinds: Sequence[str] = (),
        outputs: Sequence[str] = (),
        at: Mapping[str, ArrayLike] | None = None,
        against: Solution | str | Path | None = None,
    ) -> Figure:
        """Draw the solution, with another solution or a CSV table laid over it, and save to `out` if that is given."""
        from apnn.runtime.results.figure import draw

        against = Path(against) if isinstance(against, str) else against
        return draw(self, None if out is None else Path(out), kinds, outputs, at or {}, against)

    def save(self, out: str | Path, *, force: bool = False) -> None:
        """Write a run folder. Only `force` replaces an earlier run."""
        check_folder(Path(out), force)
        self.write(Path(out), force)

    def write(self, out: Path, force: bool) -> None:
        """`save`, to a place that was checked before the work began. If it is taken by now, the run lands beside it."""
        tensors = {name: each.detach().contiguous().clone() for name, each in self.approximation.tensors().items()}
        run = folder.Run(self.record, {**self.files, folder.WEIGHTS: safetensors.torch.save(tensors)})
        write_folder(out, run.contents(), force)

    def measure_exact_errors(self) -> None:
        """Put the errors against the spec's `exact` section into the record."""
        if exact := self.compiled.layout.exact:
            points = self.domain.scatter(self.domain.names("time", "space", "parameter"), EXACT_POINTS)
            if self.domain.names("random"):
                points |= Statistics(self.compiled.layout, self.approximation, EXACT_POINTS).shuffled_draws()
            errors = self.with_outputs(*exact)._evaluator().exact_errors(self.domain.checked(points)[0])
            self.record = replace(self.record, exact_errors=errors)

    def _evaluator(self) -> Outputs:
        return Outputs(self.compiled.layout, self.equations, self.approximation)

    def _determined(self, points: Mapping[str, Tensor], names: Sequence[str] | None) -> list[Output]:
        known = {*points, *self.domain.names("random")}
        lacking = {
            name: [each for each in self.domain if each in self.outputs[name].coordinates - known]
            for name in names or self.outputs
        }
        chosen = [self.outputs[name] for name, absent in lacking.items() if not absent]
        if not chosen or (names and len(chosen) < len(lacking)):
            needs = "; ".join(f"{name} needs {', '.join(absent)}" for name, absent in lacking.items() if absent)
            raise InputError(f"the points have too few coordinates: {needs}")
        return chosen

    def _reductions(
        self, points: Mapping[str, Tensor], quantiles: Sequence[float], sobol: bool, samples: int
    ) -> list[Reduction]:
        random = self.domain.names("random")
        absent = [name for name in random if name not in points]
        if not absent:
            if len(quantiles) or sobol:
                cause = "the points fix them" if random else "this problem has none"
                raise InputError(f"quantiles and Sobol indices are taken over the random variables, and {cause}")
            return [Reduction({}, lambda values: {"": values[:, 0]})]
        if len(absent) < len(random):
            raise InputError(f"give all of the random variables, or none for statistics; {', '.join(absent)} not given")
        if not 2 <= samples <= MOST_SAMPLES:
            raise InputError(f"the number of samples lies between 2 and {MOST_SAMPLES:,}, and is best a power of 2")
        return Statistics(self.compiled.layout, self.approximation, samples).reductions(list(quantiles), sobol)
