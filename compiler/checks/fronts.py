"""What the treatment of jumps and shocks changes, and the steep data that it cannot hold."""

from __future__ import annotations

import math
from collections.abc import Iterator

import sympy

from apnn.compiler.analysis.fronts import steps
from apnn.compiler.checks.scan import Scan
from apnn.compiler.derivation.shocks import has_thin_shocks
from apnn.compiler.derivation.system import System
from apnn.compiler.errors import Diagnostic
from apnn.compiler.settings import Settings

WIDEST_SPACING = 1.3  # of a velocity grid, in thermal speeds of the coldest data


def of_settings(system: System, settings: Settings) -> Iterator[Diagnostic]:
    yield from _frozen_jumps(system)
    yield from _smoothing(system)
    yield from _coarse_grids(system, settings)


def _frozen_jumps(system: System) -> Iterator[Diagnostic]:
    """A jump that is built into the network has no residual, so it would stay in place unnoticed."""
    model = system.structure.model
    if model.time is None:
        return
    scan = Scan(model)
    for level, jump in steps(sympy.Tuple(*system.start.values())):
        if jump and scan.lowest(level).value < 0 and scan.lowest(-level).value < 0:
            cause = "a jump of these data bounds too small a region to follow, or lies differently for each velocity"
            yield Diagnostic(model.place("initial"), cause, "smooth it with `tanh`, or make the domain smaller")


def _smoothing(system: System) -> Iterator[Diagnostic]:
    structure = system.structure
    place = structure.model.place("initial")
    for front in system.fronts:
        if front.jumps and front.shape.speed and system.loss.constraints == "auto":
            cause = f"a jump of these data is smoothed over a width of {front.shape.width:g}"
            yield Diagnostic(place, cause, severity="note")
    if has_thin_shocks(structure, system.micro_macro.values(), system.fronts):
        cause = "shocks are too thin to resolve: they keep their speed, but come out wider than the mean free path"
        yield Diagnostic(structure.model.place("scaling"), cause, severity="note")


def _coarse_grids(system: System, settings: Settings) -> Iterator[Diagnostic]:
    model = system.structure.model
    for v in model.velocity.components:
        axis, variances = settings.discretization.axes[v.label], system.structure.spreads[v].variances
        given = model.given("discretization", "axes", v.label)
        if axis.basis == "uniform" and variances is not None and "size" not in given:
            needed = math.ceil((axis.range[1] - axis.range[0]) / (WIDEST_SPACING * math.sqrt(variances[0])))
            if axis.size < needed:
                cause = f"the temperatures and flows of the data need {needed} nodes along `{v.label}`, which is costly"
                fix = f"narrow their range, or write `axes: {{{v.label}: {{size: {needed}}}}}` under `discretization`"
                yield Diagnostic(model.place("domain", "velocity", v.label), cause, fix)
