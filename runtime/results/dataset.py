"""A solution on a grid, as an xarray `Dataset` that says how it came about."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray

from apnn.compiler.language.parse import is_name
from apnn.runtime.results.destination import SPEC
from apnn.runtime.results.evaluation import choose_outputs
from apnn.runtime.results.grids import Array, mesh, slabs
from apnn.runtime.results.record import or_nan, printable

if TYPE_CHECKING:
    from apnn.runtime.results.solution import Solution


def to_dataset(
    solution: Solution, axes: Mapping[str, Array], names: Sequence[str] | None, **statistics: Any
) -> xarray.Dataset:
    """Each variable has the dimensions that it depends on, so a moment is not repeated along the velocities."""
    domain = solution.domain
    corner, _ = domain.validated({name: values[0] for name, values in axes.items()})
    solution, chosen = choose_outputs(solution, corner, names)
    groups: dict[tuple[str, ...], list[str]] = {}
    for output in chosen:
        needed = {*output.coordinates, *domain.names("random"), *domain.names("stand-in") * output.kinetic}
        groups.setdefault(tuple(name for name in axes if name in needed), []).append(output.name)
    estimates, variables = solution.record.estimates, {}
    for dimensions, members in groups.items():
        own = {name: axes[name] for name in dimensions}
        for name, values in _filled(solution, own, members, statistics).items():
            notes = {"estimated_relative_error": or_nan(estimates[name])} if name in estimates else {}
            variables[name] = (dimensions, values, notes)
    return xarray.Dataset(variables, _coordinates(solution, axes), _provenance(solution))


def spread(variable: xarray.DataArray, sizes: Mapping[Any, int]) -> Array:
    """A view of its values that has the dimensions `sizes`, in their order."""
    absent = {name: size for name, size in sizes.items() if name not in variable.dims}
    return variable.expand_dims(absent).transpose(*sizes).to_numpy()


def _filled(
    solution: Solution, axes: Mapping[str, Array], names: Sequence[str], statistics: Mapping[str, Any]
) -> dict[str, Array]:
    """A slab at a time, so that little more memory is needed than the result takes."""
    columns: dict[str, Array] = {}
    for place, points in slabs(axes):
        for name, values in solution.evaluate(points, outputs=names, **statistics).items():
            if name not in columns:
                columns[name] = np.empty([len(axis) for axis in axes.values()])
            columns[name][place] = values
    return columns


def _coordinates(solution: Solution, axes: Mapping[str, Array]) -> dict[str, Any]:
    """The axes; the velocities that stand-ins mean; and the parameters, as scalars that `xarray.concat` can join."""
    domain = solution.domain
    letters = dict(zip(domain.names("space"), "XYZ", strict=False)) | dict.fromkeys(domain.names("time"), "T")
    coordinates: dict[str, Any] = {
        name: (name, values, {"role": domain[name].role, **({"axis": letters[name]} if name in letters else {})})
        for name, values in axes.items()
    }
    stand_ins = {name: axes[name] for name in domain.names("stand-in") if name in axes}
    components, shape = domain.validated(mesh(stand_ins))
    for name, values in components.items():
        coordinates[name] = (tuple(stand_ins), values.expand(shape).numpy().copy(), {"role": "velocity"})
    for name, value in domain.fixed.items():
        coordinates[name] = ((), value, {"role": "parameter"})
    for name, estimate in solution.record.inferred.items():
        if is_name(name):  # and not a value of an inferred field, such as sigma(0.3)
            notes = {"role": "inferred", "standard_error": or_nan(estimate["standard_error"])}
            coordinates[name] = ((), or_nan(estimate["value"]), notes)
    return coordinates


def _provenance(solution: Solution) -> dict[str, str | float]:
    """Text and numbers only, which is all that NetCDF keeps."""
    record = solution.record
    attributes: dict[str, Any] = {
        "title": printable(record.name),
        "description": printable(solution.compiled.model.description),
        "source": ", ".join(f"{name} {version}" for name, version in record.versions.items()),
        "method": record.method,
        "trusted": int(record.trusted),
        "verdict": printable(record.verdict),
        "seed": record.seed,
        "steps": record.steps,
        "seconds": record.seconds,
        "spec": solution.files[SPEC].decode(),
    }
    return {name: value for name, value in attributes.items() if isinstance(value, int | float) or value}
