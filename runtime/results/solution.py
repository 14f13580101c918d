"""A solved problem, whatever solved it."""

from __future__ import annotations

import copy
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.torch
from numpy.typing import ArrayLike
from torch import Tensor

from apnn.compiler.layout import Output
from apnn.compiler.pipeline import Compiled
from apnn.runtime.approximation import Approximation
from apnn.runtime.equations import CompiledEquations, bind
from apnn.runtime.results import folder, witness
from apnn.runtime.results.destination import check_folder, write_folder
from apnn.runtime.results.domain import Domain
from apnn.runtime.results.evaluation import evaluate
from apnn.runtime.results.grids import Array
from apnn.runtime.results.outputs import Outputs
from apnn.runtime.results.record import Record
from apnn.runtime.results.snapshot import compile_snapshot, output_settings
from apnn.runtime.results.statistics import SAMPLES, Statistics

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure

EXACT_POINTS = 2048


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
        """`files` are those of its run folder, less the record, the weights and the witness."""
        self.compiled, self.equations, self.approximation = compiled, equations, approximation
        self.record, self.files = record, files
        self.domain = Domain(compiled)
        self._additions: tuple[str, ...] = ()
        self._extensions: dict[tuple[str, ...], tuple[Compiled, CompiledEquations]] = {}

    def __repr__(self) -> str:
        return self.record.summary()

    def _repr_html_(self) -> str:
        from apnn.runtime.results.markup import record_html

        return record_html(self.record)

    @property
    def outputs(self) -> dict[str, Output]:
        return {each.name: each for each in self.compiled.layout.outputs}

    @property
    def distributions(self) -> list[str]:
        """The names of the kinetic unknowns."""
        return [each.symbol.label for each in self.compiled.model.unknowns if each.kinetic]

    @property
    def history(self) -> dict[str, list[Any]]:
        """The loss and its terms during training, by column. A classical solution has none."""
        return folder.read_history(self.files[folder.HISTORY]) if folder.HISTORY in self.files else {}

    def entries(self, name: str) -> list[str]:
        """The outputs that a name stands for: itself, or the entries of a vector or a matrix."""
        pattern = re.compile(rf"{re.escape(name)}(_\d+)+")
        return [name] if name in self.outputs else [each for each in self.outputs if pattern.fullmatch(each)]

    def with_outputs(self, /, *names: str, **expressions: str) -> Solution:
        """The same solution with more outputs: unknowns and definitions of the spec by name, or new expressions."""
        wanted = {name: None for name in names if name not in self.outputs} | expressions
        if not wanted:
            return self
        additions = (*self._additions, *output_settings(self.compiled, wanted))
        if additions not in self._extensions:  # a loop over `evaluate` would compile them each time
            compiled = compile_snapshot(self.files, Path(), additions)
            self._extensions[additions] = compiled, bind(compiled.source)
        extended = copy.copy(self)
        extended._additions = additions
        extended.compiled, extended.equations = self._extensions[additions]
        return extended

    def with_distributions(self) -> Solution:
        """The same solution with its kinetic unknowns among the outputs."""
        return self.with_outputs(*self.distributions)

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
        columns = evaluate(self, given, outputs, quantiles, sobol, samples)
        if any(isinstance(values, Tensor) for values in given.values()):
            return columns
        return {name: values.detach().numpy() for name, values in columns.items()}

    def grid(
        self, given: Mapping[str, ArrayLike], count: int | None = None, distributions: bool = False
    ) -> dict[str, Array]:
        """The axes `given`, and whole axes for the other coordinates that the outputs need."""
        moving = given.keys() & self.domain.names("velocity", "stand-in")
        kinetic = distributions or moving or all(each.kinetic for each in self.outputs.values())
        needed = self.domain.inputs + (self.domain.velocity_axes(given) if kinetic else [])
        return self.domain.axes(given, needed, count)

    def to_xarray(
        self,
        at: Mapping[str, ArrayLike] | None = None,
        /,
        *,
        points: int | None = None,
        distributions: bool = False,
        outputs: Sequence[str] | None = None,
        quantiles: Sequence[float] = (),
        sobol: bool = False,
        samples: int = SAMPLES,
        **coordinates: ArrayLike,
    ) -> xarray.Dataset:
        """The outputs on a grid, with how they came about. A coordinate is a number or an axis.

        One that is left out covers its range, with `points` values if that is given. `distributions` adds the
        kinetic unknowns, and so does a velocity among the coordinates. The other options are those of `evaluate`.
        """
        from apnn.runtime.results.dataset import to_dataset

        given = {**(at or {}), **coordinates}
        axes = self.grid(given, points, distributions)
        dataset = to_dataset(self, axes, outputs, quantiles=quantiles, sobol=sobol, samples=samples)
        return dataset.squeeze([name for name, values in given.items() if np.ndim(values) == 0])

    def export(self, out: str | Path, at: Mapping[str, ArrayLike] | None = None, /, **options: Any) -> None:
        """Write what `to_xarray` gives for these arguments, as .nc (NetCDF), .csv, or .pvd or .vtr (VTK)."""
        from apnn.runtime.results.export import export

        export(self, Path(out), at or {}, options)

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
        from apnn.runtime.results.figure import View, draw

        return draw(self, View(kinds, outputs, at, against), None if out is None else Path(out))

    def report(
        self,
        out: str | Path,
        *,
        kinds: Sequence[str] = (),
        outputs: Sequence[str] = (),
        at: Mapping[str, ArrayLike] | None = None,
        against: Solution | str | Path | None = None,
    ) -> None:
        """Write one HTML page with the verdict, the figures of `plot` and the derivation."""
        from apnn.runtime.results.figure import View
        from apnn.runtime.results.report import write_report

        write_report(self, View(kinds, outputs, at, against), Path(out))

    def save(self, out: str | Path, *, force: bool = False) -> None:
        """Write a run folder. Only `force` replaces an earlier run."""
        check_folder(Path(out), force)
        self.write(Path(out), force)

    def write(self, out: Path, force: bool) -> None:
        """`save`, to a place that was checked before the work began. If it is taken by now, the run lands beside it."""
        write_folder(out, self.as_run().contents(), force)

    def as_run(self) -> folder.Run:
        tensors = {name: each.detach().contiguous().clone() for name, each in self.approximation.tensors().items()}
        own = {folder.WEIGHTS: safetensors.torch.save(tensors), folder.WITNESS: witness.take(self)}
        return folder.Run(self.record, {**self.files, **own})

    def measure_exact_errors(self) -> None:
        """Put the errors against the spec's `exact` section into the record."""
        if exact := self.compiled.layout.exact:
            points, _ = self.domain.validated(self.scatter(self.domain.inputs, EXACT_POINTS))
            errors = self.with_outputs(*exact).evaluator().exact_errors(points)
            self.record = replace(self.record, exact_errors=errors)

    def scatter(self, names: Sequence[str], count: int) -> dict[str, Array]:
        """Well-spread points in these coordinates, each with values of the random variables that were solved for."""
        points = self.domain.scatter(names, count)
        if self.domain.names("random"):
            points |= Statistics(self.compiled.layout, self.approximation, count).shuffled_draws()
        return points

    def evaluator(self) -> Outputs:
        return Outputs(self.compiled.layout, self.equations, self.approximation)
