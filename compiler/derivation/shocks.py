"""Shocks that are too thin to resolve.

Across such a shock a pointwise residual cannot be small, and least squares would buy a smaller one by moving the
shock. The remainder offers a way out: ε g is a correction of the fluxes that conserves exactly. If the micro residual
counts with the factor τ/ℓ, for a collision time τ below ℓ, the loss prices that correction at |flux|²/ℓ², so the
conservation laws are in effect held in integral form. The shock keeps its speed, and gets a width set by ℓ.
Where the solution is smooth the minimum of the loss is unchanged.
"""

from __future__ import annotations

from collections.abc import Sequence

from apnn.compiler.analysis.degrees import relaxation_rate
from apnn.compiler.analysis.fronts import Front
from apnn.compiler.analysis.structure import Structure
from apnn.compiler.derivation.micro_macro import MicroMacro

SHOCK_TIME = 1 / 30  # ℓ, as a share of the time span


def micro_share(structure: Structure, system: MicroMacro, fronts: Sequence[Front]) -> float:
    """The factor of the micro residual: 1, unless a nonlinear gas near its Euler limit has fronts."""
    time = structure.model.time
    if time is None or system.split.linear or system.equation.middle != 0 or not any(f.shape.speed for f in fronts):
        return 1.0
    collisions = relaxation_rate(structure) * SHOCK_TIME * (time.upper - time.lower)
    return float(f"{1 / max(collisions, 1.0):.1g}")
