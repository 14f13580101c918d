"""Whether what the `network` and `discretization` sections ask for suits the problem."""

from __future__ import annotations

import math
from collections.abc import Iterator

import sympy

from apnn.compiler.analysis.degrees import relaxation_rate
from apnn.compiler.analysis.structure import Structure
from apnn.compiler.analysis.velocity_sets import set_axes
from apnn.compiler.derivation.system import System
from apnn.compiler.errors import Diagnostic
from apnn.compiler.graph import Node
from apnn.compiler.language.report import listed, suggest
from apnn.compiler.model import Model
from apnn.compiler.settings import SET_SIZE_STEPS, AxisBasis, Discretization, Settings

UNSPLIT_COLLISIONS = 50
BOLTZMANN_FRAMES = (("hermite", 0.0, 2.0, 0.5), ("half_range", 0.0, 1.0, 0.5))
FEWEST_NODES = 4


def of_model(model: Model) -> Iterator[Diagnostic]:
    """Names that the spec does not have."""
    velocity = [each.label for each in model.kinetic_coordinates]
    extent, space = ([each.coordinate.label for each in part] for part in (model.extent, model.space))
    for section, key, known, kind in (
        ("discretization", "axes", velocity, "velocity coordinate"),
        ("discretization", "even", velocity, "velocity coordinate"),
        ("discretization", "isotropic", velocity, "velocity coordinate"),
        ("network", "harmonics", extent, "coordinate of time or space"),
        ("network", "wall_layers", space, "space coordinate"),
    ):
        for name in model.given(section).get(key, ()):
            if name not in known:
                fix = suggest(name, known) if known else "remove it"
                yield Diagnostic(model.place(section, key, name), f"`{name}` is not a {kind}", fix)


def of_settings(system: System, settings: Settings) -> Iterator[Diagnostic]:
    model, discretization = system.structure.model, settings.discretization
    for v in model.kinetic_coordinates:
        axis = discretization.axes[v.label]
        in_set = model.velocity.kind != "box" and v in model.velocity.components
        for cause, fix in _set_faults(model, v, axis) if in_set else _axis_faults(system, v, axis):
            yield Diagnostic(model.place("discretization", "axes", v.label), cause, fix)
    for faults in (_symmetry_faults, _degree_faults, _chaos_faults):
        for key, cause, fix in faults(system, discretization):
            yield Diagnostic(model.place("discretization", key), cause, fix)
    if model.given("discretization").get("degree") and not any(axis.modal for axis in discretization.axes.values()):
        cause, fix = "`degree` changes nothing, since no axis has a modal basis", "set `discretization.axes.NAME.size`"
        yield Diagnostic(model.place("discretization", "degree"), cause, fix, "warning")
    if (stated := len(model.given("network").get("fronts", ()))) > len(system.fronts):
        cause = f"`fronts` lists {stated} and the data have {len(system.fronts)}, so the rest changes nothing"
        fix = "remove the rest; a front is found at a jump or a thin step of the data, and cannot be added here"
        yield Diagnostic(model.place("network", "fronts"), cause, fix, "warning")
    if not system.micro_macro:
        yield from _unsplit(system.structure, settings)


def _unsplit(structure: Structure, settings: Settings) -> Iterator[Diagnostic]:
    time, place = structure.model.time, structure.model.place("network", "ansatz")
    if settings.network.ansatz == "split":
        cause = "no collision term has an equilibrium to split off"
        yield Diagnostic(place, cause, "write `ansatz: unsplit`, or leave it out")
    if structure.collisions and time is not None:
        collisions = relaxation_rate(structure) * time.length
        if collisions > UNSPLIT_COLLISIONS:
            cause = f"over {collisions:.2g} collision times an unsplit network can be wholly wrong at a small loss"
            yield Diagnostic(place, cause, "leave `ansatz` out", "warning")


def _set_faults(model: Model, v: Node, axis: AxisBasis) -> Iterator[tuple[str, str]]:
    usual = set_axes(model, ())[model.velocity.components.index(v)]
    step = SET_SIZE_STEPS.get(usual.basis)
    if axis.basis != usual.basis or (step is None and axis.size != usual.size):
        yield f"the {model.velocity.kind} velocity domain settles the basis of `{v.label}`", "remove this entry"
    elif step is not None and axis.size % step:
        yield f"{axis.size} nodes cannot be shared between {step} equal arcs", f"give a multiple of {step}"


def _axis_faults(system: System, v: Node, axis: AxisBasis) -> Iterator[tuple[str, str]]:
    structure = system.structure
    lower, upper = structure.model.bounds(v)
    bounded = math.isfinite(upper - lower)
    if axis.joint or (axis.modal and v not in structure.model.velocity.components):
        yield f"a `{axis.basis}` basis does not suit `{v.label}`", "use `half_range` or `uniform`"
    elif (axis.basis == "fourier") != (v in structure.model.velocity.periodic):
        yield "a periodic velocity coordinate takes the `fourier` basis, and no other does", "set only `size`"
    elif structure.has_boltzmann and (axis.basis, axis.center, axis.temperature, axis.damping) not in BOLTZMANN_FRAMES:
        yield (
            "the Boltzmann operator needs the Hermite or half-range basis of its own Maxwellian",
            "set only `size` or `degree`",
        )
    elif axis.basis == "hermite" and (math.isfinite(lower) or math.isfinite(upper)):
        yield f"a Hermite basis needs the whole line, and `{v.label}` has a bound", "use `legendre` or `half_range`"
    elif axis.basis != "hermite" and not lower <= axis.range[0] < axis.range[1] <= upper:
        yield f"the range of the basis must ascend, within that of `{v.label}`", f"keep it in [{lower:g}, {upper:g}]"
    elif axis.basis != "hermite" and bounded and axis.range != (lower, upper):
        yield f"the range of the basis leaves out part of that of `{v.label}`", f"write [{lower:g}, {upper:g}]"
    given = structure.model.given("discretization", "axes", v.label)
    undecayed = v not in structure.model.velocity.components and structure.spreads[v].support is None
    if not bounded and undecayed and "range" not in given:
        fix = f"give `discretization.axes.{v.label}.range`, or a finite range under `domain`"
        yield f"no data decay along `{v.label}`, so it is unclear where its range can be cut", fix
    elif not bounded and axis.basis != "hermite" and axis.range == AxisBasis.range and "range" not in given:
        yield f"a `{axis.basis}` basis needs the range to which `{v.label}` is cut", "add, say, `range: [-8, 8]`"
    if axis.basis == "half_range" and axis.range[0] < 0 < axis.range[1] and axis.size % 2:
        yield f"{axis.size} nodes cannot be shared between the two signs of `{v.label}`", "give an even `size`"
    if not axis.modal and axis.size < FEWEST_NODES:
        yield f"{axis.size} nodes cannot hold a function of `{v.label}`", f"give it at least {FEWEST_NODES}"


def _symmetry_faults(system: System, discretization: Discretization) -> Iterator[tuple[str, str, str]]:
    symmetry, axes = system.structure.symmetry, discretization.axes
    even, pair = [each.label for each in symmetry.even], discretization.isotropic
    for name in discretization.even:
        if name not in even:
            fix = f"it is even in {listed(even)} only" if even else "leave `even` out"
            yield "even", f"the problem is not even in `{name}`", fix
        elif axes[name].basis != "hermite" or axes[name].center != 0:
            yield "even", f"only a Hermite basis about zero can be kept even in `{name}`", "remove it from `even`"
    if pair and pair != tuple(each.label for each in symmetry.isotropic):
        yield "isotropic", f"the problem is not isotropic in {listed(pair)}", "leave `isotropic` out"
    elif pair and (axes[pair[0]] != axes[pair[1]] or not set(pair) <= set(discretization.even)):
        yield "isotropic", "an isotropic pair needs equal bases, both even", "write `isotropic: []`"


def _degree_faults(system: System, discretization: Discretization) -> Iterator[tuple[str, str, str]]:
    structure = system.structure
    model = structure.model
    polynomials = [p for collision in structure.collisions.values() for p in collision.polynomials]
    for index, v in enumerate(model.velocity.components):
        # Streaming along an axis raises the degree by one, and that is where the fluxes are.
        needed = max((int(sympy.degree(p, v)) for p in polynomials), default=0) + (index < len(model.space))
        axis = discretization.axes[v.label]
        if axis.modal and (held := min(axis.size - 1, discretization.degree)) < needed:
            key = "degree" if discretization.degree < needed else "axes"
            cause = f"degree {held} in `{v.label}` cannot hold the collision invariants and their fluxes"
            yield key, cause, f"raise it to at least {needed}, which is `size: {needed + 1}`"


def _chaos_faults(system: System, discretization: Discretization) -> Iterator[tuple[str, str, str]]:
    given = system.structure.model.given("discretization")
    if given.get("random_modes", discretization.random_modes) != discretization.random_modes:
        cause = f"`random_modes` follows from `uncertainty`, which gives {discretization.random_modes}"
        yield "random_modes", cause, "remove it, and set `uncertainty.modes`"
    if discretization.random_nodes < discretization.random_modes:
        cause = f"{discretization.random_nodes} nodes cannot tell {discretization.random_modes} modes apart"
        yield "random_nodes", cause, f"raise it to at least {discretization.random_modes}"
