"""A dataset in VTK's XML formats: a rectilinear grid (.vtr), and ParaView's series of them in time (.pvd)."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from apnn.compiler.errors import InputError
from apnn.runtime.results.dataset import spread
from apnn.runtime.results.grids import Array

if TYPE_CHECKING:
    import xarray

_FIRST_COMPONENT = re.compile(r"(.*\D)_0((?:_\D.*)?)")  # u_0 or u_0_mean, and not the matrix entry P_1_0


def grid_files(dataset: xarray.Dataset, out: Path) -> Iterator[tuple[Path, bytes]]:
    """One grid, in which time is an axis like any other."""
    yield out, _grid(dataset)


def series_files(dataset: xarray.Dataset, out: Path) -> Iterator[tuple[Path, bytes]]:
    """A grid for each time, in a folder beside `out`, which lists them."""
    time = next(iter(_named(dataset, "time")), None)
    moments = [0.0] if time is None else np.atleast_1d(dataset[time]).tolist()
    root = _root("Collection")
    collection = SubElement(root, "Collection")
    for index, moment in sorted(enumerate(moments), key=lambda pair: pair[1]):
        file = f"{out.stem}_steps/{out.stem}_{index:04d}.vtr"
        SubElement(collection, "DataSet", timestep=repr(moment), part="0", file=file)
        yield out.parent / file, _grid(dataset.isel({time: index}, missing_dims="ignore"))
    yield out, _text(root)


def _grid(dataset: xarray.Dataset) -> bytes:
    axes = _axes(dataset)
    dataset = dataset.squeeze().sortby([name for name in axes if dataset[name].size > 1])
    values = [np.atleast_1d(dataset[name]) for name in axes] + [np.zeros(1)] * (3 - len(axes))
    extent = " ".join(f"0 {len(each) - 1}" for each in values)
    root = _root("RectilinearGrid")
    grid = SubElement(root, "RectilinearGrid", WholeExtent=extent)
    _describe(SubElement(grid, "FieldData"), dataset, axes)
    piece = SubElement(grid, "Piece", Extent=extent)
    data, coordinates = SubElement(piece, "PointData"), SubElement(piece, "Coordinates")
    sizes = {name: dataset.sizes[name] for name in reversed(axes) if name in dataset.dims}  # X varies fastest
    for name, members in _arrays([str(name) for name in dataset.data_vars]).items():
        columns = [spread(dataset[each], sizes).ravel() for each in members]
        if len(columns) == 2:  # VTK's vectors have three components
            columns.append(np.zeros_like(columns[0]))
        _numbers(data, name, np.stack(columns, axis=1))
        data.attrib.setdefault("Vectors" if members[1:] else "Scalars", name)
    for name, axis in zip([*axes, "", "", ""], values, strict=False):
        _numbers(coordinates, name, axis[:, None])
    return _text(root)


def _axes(dataset: xarray.Dataset) -> list[str]:
    """What lies along X, Y and Z. Space comes first, and a slice keeps its place in it if there is room."""
    space = _named(dataset, "space")
    others = [str(name) for name, size in dataset.sizes.items() if size > 1 and name not in space]
    if len(space) + len(others) > 3:
        space = [name for name in space if dataset[name].size > 1]
    if len(space) + len(others) > 3:
        advice = "Give some of them one value" + (
            ", or write a .pvd" if set(_named(dataset, "time")) & set(others) else ""
        )
        raise InputError(f"a VTK grid has three axes at most, and this one has {', '.join(space + others)}. {advice}")
    return space + others


def _named(dataset: xarray.Dataset, role: str) -> list[str]:
    return [str(name) for name, each in dataset.coords.items() if each.attrs.get("role") == role]


def _arrays(names: Sequence[str]) -> dict[str, list[str]]:
    """The columns of each array. Two or three that are the entries of a vector make one."""
    arrays = {name: [name] for name in names}
    for stem, suffix in (found.groups() for found in map(_FIRST_COMPONENT.fullmatch, names) if found):
        entries = [f"{stem}_{index}{suffix}" for index in range(4)]
        members = [name for name in entries if name in names]
        if members in (entries[:2], entries[:3]) and stem + suffix not in names:
            arrays = {name: each for name, each in arrays.items() if name not in members} | {stem + suffix: members}
    return arrays


def _describe(fields: Element, dataset: xarray.Dataset, axes: Sequence[str]) -> None:
    """The provenance and the fixed coordinates. ParaView reads `TimeValue` as the time, and `AxisTitleFor…` too."""
    fixed = {str(name): float(each) for name, each in dataset.coords.items() if not each.ndim and name not in axes}
    for name in fixed.keys() & _named(dataset, "time"):
        fixed["TimeValue"] = fixed[name]
    titles = {f"AxisTitleFor{letter}": name for letter, name in zip("XYZ", axes, strict=False)}
    for name, value in {**dataset.attrs, **titles, **fixed}.items():
        if isinstance(value, str):
            _binary(SubElement(fields, "Array", type="String", Name=name, NumberOfTuples="1"), value.encode() + b"\0")
        else:
            _numbers(fields, name, np.array([[value]]))


def _numbers(parent: Element, name: str, values: Array) -> None:
    tuples, components = map(str, values.shape)
    array = SubElement(parent, "DataArray", type="Float64", Name=name, NumberOfComponents=components)
    array.set("NumberOfTuples", tuples)
    _binary(array, values.astype("<f8").tobytes())


def _binary(array: Element, content: bytes) -> None:
    array.set("format", "binary")
    array.text = base64.b64encode(len(content).to_bytes(8, "little") + content).decode()


def _root(kind: str) -> Element:
    return Element("VTKFile", type=kind, version="1.0", byte_order="LittleEndian", header_type="UInt64")


def _text(root: Element) -> bytes:
    indent(root)
    text: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return text
