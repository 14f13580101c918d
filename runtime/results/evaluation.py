"""From coordinates as a user gives them to columns: which outputs, which statistics, and at which distinct points."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from apnn.compiler.errors import InputError
from apnn.compiler.layout import Output
from apnn.runtime.results.grids import common_shape, flattened
from apnn.runtime.results.outputs import Outputs
from apnn.runtime.results.statistics import AS_THEY_ARE, Reduction, Statistics
from apnn.runtime.state import Coordinates

if TYPE_CHECKING:
    from apnn.runtime.results.solution import Solution

MOST_SAMPLES = 2**20


def evaluate(
    solution: Solution,
    given: Mapping[str, ArrayLike | Tensor],
    names: Sequence[str] | None,
    quantiles: Sequence[float],
    sobol: bool,
    samples: int,
) -> dict[str, Tensor]:
    """Columns in the shape that the coordinates `given` broadcast to."""
    domain = solution.domain
    at, shape = domain.validated(given)
    if solution.record.method != "network" and any(values.requires_grad for values in at.values()):
        raise InputError('autograd does not reach a classical solution. Use, say, with_outputs(slope="dx(rho)")')
    solution, chosen = choose_outputs(solution, at, names)
    reductions = _reductions(solution, at, quantiles, sobol, samples)
    for name in domain.inputs + domain.names("velocity"):
        if name not in at:  # no chosen output depends on it
            at[name] = torch.from_numpy(domain[name].at([0.5]))[0]
    velocities = {name: at[name] for name in domain.names("velocity")}
    places = {name: values for name, values in at.items() if name not in velocities}
    crossed = bool(places) and common_shape(places).numel() * common_shape(velocities).numel() <= shape.numel()
    evaluator = solution.evaluator()
    columns: dict[str, Tensor] = {}
    for reduction in reductions:
        if crossed:
            columns |= _crossed(evaluator, places, velocities, chosen, reduction)
        else:
            columns |= evaluator.columns(flattened(at), chosen, reduction)
    return {name: values.reshape(shape) for name, values in columns.items()}


def _crossed(
    evaluator: Outputs, places: Coordinates, velocities: Coordinates, outputs: Sequence[Output], reduction: Reduction
) -> dict[str, Tensor]:
    """Where every place meets every velocity, as on a grid, the solution is evaluated once a place."""
    of_places, of_velocities, shape = map(common_shape, (places, velocities, {**places, **velocities}))
    columns: dict[str, Tensor] = {}
    if fields := [each for each in outputs if not each.kinetic]:
        found = evaluator.columns(flattened(places), fields, reduction)
        columns |= {name: values.reshape(of_places).expand(shape).contiguous() for name, values in found.items()}
    if kinetic := [each for each in outputs if each.kinetic]:
        found = evaluator.across(flattened(places), flattened(velocities), kinetic, reduction)
        columns |= {name: _interleaved(values, of_places, of_velocities, shape) for name, values in found.items()}
    return columns


def choose_outputs(
    solution: Solution, coordinates: Collection[str], names: Sequence[str] | None
) -> tuple[Solution, list[Output]]:
    """The outputs named, or else all that the `coordinates` determine, and the solution that has them."""
    domain = solution.domain
    if names is None:
        solution = solution.with_distributions() if set(domain.names("velocity")) <= set(coordinates) else solution
    else:
        names = [names] if isinstance(names, str) else names
        solution = solution.with_outputs(*names)
        names = [entry for name in names for entry in solution.entries(name)]
    known = {*coordinates, *domain.names("random")}
    lacking = {
        name: [each for each in domain if each in solution.outputs[name].coordinates - known]
        for name in names or solution.outputs
    }
    chosen = [solution.outputs[name] for name, absent in lacking.items() if not absent]
    if not chosen or (names and len(chosen) < len(lacking)):
        needs = "; ".join(f"{name} needs {', '.join(absent)}" for name, absent in lacking.items() if absent)
        raise InputError(f"the points have too few coordinates: {needs}")
    return solution, chosen


def _interleaved(values: Tensor, first: torch.Size, second: torch.Size, shape: torch.Size) -> Tensor:
    """(first.numel(), second.numel()) → `shape`, each dimension of which comes from one of the two."""
    rank = len(shape)
    sizes = [size for each in (first, second) for size in (*[1] * (rank - len(each)), *each)]
    return values.reshape(sizes).permute([i + rank * j for i in range(rank) for j in (0, 1)]).reshape(shape)


def _reductions(
    solution: Solution, at: Mapping[str, Tensor], quantiles: Sequence[float], sobol: bool, samples: int
) -> list[Reduction]:
    random = solution.domain.names("random")
    absent = [name for name in random if name not in at]
    if not absent:
        if len(quantiles) or sobol:
            cause = "the points fix them" if random else "this problem has none"
            raise InputError(f"quantiles and Sobol indices are taken over the random variables, and {cause}")
        return [AS_THEY_ARE]
    if len(absent) < len(random):
        raise InputError(f"give all of the random variables, or none for statistics; {', '.join(absent)} not given")
    if not 2 <= samples <= MOST_SAMPLES:
        raise InputError(f"the number of samples lies between 2 and {MOST_SAMPLES:,}, and is best a power of 2")
    return Statistics(solution.compiled.layout, solution.approximation, samples).reductions(list(quantiles), sobol)
