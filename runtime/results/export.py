"""Writes a solution on a grid to files that other programs read."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from apnn.compiler.errors import ApnnError, InputError
from apnn.runtime.results import vtk
from apnn.runtime.results.dataset import spread
from apnn.runtime.results.destination import replacing
from apnn.runtime.results.folder import is_part_of_run
from apnn.runtime.results.table import csv_pieces

if TYPE_CHECKING:
    import xarray

    from apnn.runtime.results.solution import Solution


def export(solution: Solution, out: Path, at: Mapping[str, ArrayLike], options: Mapping[str, Any]) -> None:
    if out.suffix.lower() not in WRITERS:
        raise InputError(f"cannot write {out}: the name ends in .nc (NetCDF), .csv, or .pvd or .vtr (VTK)")
    if is_part_of_run(out):
        raise InputError(f"{out} is part of a run. Choose another --out")
    WRITERS[out.suffix.lower()](solution.to_xarray(at, **options), out)


def _netcdf(dataset: xarray.Dataset, out: Path) -> None:
    encoding = {name: {"_FillValue": None} for name in dataset.variables}  # no value is missing
    with replacing(out) as draft:
        try:
            dataset.to_netcdf(draft, engine="netcdf4", encoding=encoding)
        except RuntimeError as error:  # how the NetCDF library reports a full disk
            raise ApnnError(f"cannot write to {out}: {error}") from None


def _csv(dataset: xarray.Dataset, out: Path) -> None:
    """A row a point, as `apnn evaluate` prints it. Fixed parameters have columns too, so that tables can be joined."""
    sizes = {name: dataset.sizes[name] for name in dataset.coords if name in dataset.dims}
    names = [*dataset.coords, *dataset.data_vars]
    columns = {str(name): spread(dataset[name], sizes) for name in names}
    with replacing(out) as draft, draft.open("wb") as file:
        file.writelines(csv_pieces([columns]))


def _write_all(files: Iterable[tuple[Path, bytes]]) -> None:
    """None replaces an earlier file until all are written."""
    with ExitStack() as drafts:
        for path, content in files:
            drafts.enter_context(replacing(path)).write_bytes(content)


WRITERS: dict[str, Callable[[xarray.Dataset, Path], None]] = {
    ".nc": _netcdf,
    ".csv": _csv,
    ".pvd": lambda dataset, out: _write_all(vtk.series_files(dataset, out)),
    ".vtr": lambda dataset, out: _write_all(vtk.grid_files(dataset, out)),
}
