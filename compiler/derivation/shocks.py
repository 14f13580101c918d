"""Shocks that are too thin to resolve, and curved fronts.

Across such a shock a pointwise residual cannot be small, and least squares would buy a smaller one by moving the
shock. The remainder offers a way out: ε g is a correction of the fluxes that conserves exactly. If the micro residual
counts with the factor τ/ℓ, for a collision time τ below ℓ, the loss prices that correction at |flux|²/ℓ², so the
conservation laws are in effect held in integral form. The shock keeps its speed, and gets a width set by ℓ.
Where the solution is smooth the minimum of the loss is unchanged.

Along a curved front the high velocity modes turn with the normal, which is more than the network can follow. Least
squares would pass their misfit on to the conservation laws, so there too the micro residual counts for less.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from apnn.compiler.analysis.degrees import relaxation_rate
from apnn.compiler.analysis.fronts import Front
from apnn.compiler.analysis.structure import Structure
from apnn.compiler.decimals import rounded
from apnn.compiler.derivation.micro_macro import MicroMacro

SHOCK_TIME = 1 / 30  # ℓ, as a share of the time span
CURVED_SHARE = 0.2


def micro_share(structure: Structure, system: MicroMacro, fronts: Sequence[Front]) -> float:
    """The factor of the micro residual: 1, unless a nonlinear gas has thin shocks or curved fronts."""
    curved = _makes_shocks(system, [front for front in fronts if front.curved])
    return min(_shock_share(structure, system, fronts), CURVED_SHARE if curved else 1.0)


def has_thin_shocks(structure: Structure, systems: Iterable[MicroMacro], fronts: Sequence[Front]) -> bool:
    return any(_shock_share(structure, system, fronts) < 1 for system in systems)


def _makes_shocks(system: MicroMacro, fronts: Sequence[Front]) -> bool:
    return not system.split.linear and system.equation.middle == 0 and any(front.moves for front in fronts)


def _shock_share(structure: Structure, system: MicroMacro, fronts: Sequence[Front]) -> float:
    time = structure.model.time
    if time is None or not _makes_shocks(system, fronts):
        return 1.0
    collisions = relaxation_rate(structure) * SHOCK_TIME * time.length
    return rounded(1 / max(collisions, 1.0), 1)
