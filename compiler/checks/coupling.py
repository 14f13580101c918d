"""Warns where stiff terms have no known equilibrium, and the loss does not follow them to the limit."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from apnn.compiler.analysis.structure import Structure
from apnn.compiler.errors import Diagnostic

SMALL = 0.05  # of what the stiff part is divided by


def of_structure(structure: Structure) -> Iterator[Diagnostic]:
    exchange, evaluate = structure.exchange, structure.probe.evaluator()
    # The laws of a lone equation hold it to the limit only if it starts at its equilibrium.
    if exchange.laws and (len(exchange.balances) > 1 or not exchange.departure):
        return
    for balance in exchange.balances:
        if balance.unknown.kinetic and np.min(evaluate(balance.stiffness)) < SMALL:
            cause = (
                f"no equilibrium was found for the stiff part of `{balance.unknown.symbol.label}` alone, and the loss "
                "for it is not asymptotic-preserving: at this Knudsen number a small loss proves nothing"
            )
            yield Diagnostic(balance.place, cause, "check the run against `apnn reference`", "warning")
