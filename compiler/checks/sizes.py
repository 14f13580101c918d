"""The size of a discretized problem, counted without building it. `docs/spec.md` states the same limits."""

from __future__ import annotations

import math
from collections.abc import Iterator

from apnn.compiler.checks.support import has_dense_kernel
from apnn.compiler.derivation.system import System
from apnn.compiler.errors import Diagnostic
from apnn.compiler.model import Model
from apnn.compiler.settings import Discretization, Settings

VELOCITY_FUNCTIONS = 6_000
VELOCITY_TABLE = 40_000_000  # functions × nodes
KERNEL_NODES = 5_000
RANDOM_NODES = 4_096
HEAD_WEIGHTS = 50_000_000  # features × chaos polynomials × velocity functions
STEP_VALUES = 100_000_000  # points × random nodes × velocity functions


def chaos_size(model: Model, discretization: Discretization) -> tuple[int, int]:
    """The number of chaos polynomials, and of Gauss nodes."""
    if model.uncertainty is None or model.uncertainty.method == "sampling":
        return 1, 1
    count, modes = len(model.random_variables), discretization.random_modes
    polynomials = math.comb(modes - 1 + count, count) if model.uncertainty.method == "galerkin" else modes**count
    return polynomials, discretization.random_nodes**count


def of_settings(system: System, settings: Settings) -> Iterator[Diagnostic]:
    model, discretization = system.structure.model, settings.discretization
    functions, nodes = discretization.size, discretization.nodes
    polynomials, random_nodes = chaos_size(model, discretization)
    velocity_place = model.place("discretization") if "discretization" in model.document else model.place("domain")
    coarser = "lower `discretization.degree`, or the `size` of an axis under `discretization.axes`"
    if functions > VELOCITY_FUNCTIONS or functions * nodes > VELOCITY_TABLE:
        cause = (
            f"a velocity basis of {functions:,} functions on {nodes:,} nodes is too large: the limits are "
            f"{VELOCITY_FUNCTIONS:,} functions, and {VELOCITY_TABLE:,} for functions × nodes"
        )
        yield Diagnostic(velocity_place, cause, coarser)
        return
    for balance in system.structure.balances:
        if nodes > KERNEL_NODES and has_dense_kernel(balance.residual):
            cause = f"a kernel that is no sum of products is not supported yet on over {KERNEL_NODES:,} nodes"
            yield Diagnostic(balance.place, cause, coarser)
    demands = {
        "Gauss nodes": (random_nodes, RANDOM_NODES),
        "weights in the network's last layer": (settings.network.features * polynomials * functions, HEAD_WEIGHTS),
        "values in each step": (settings.training.points * random_nodes * functions, STEP_VALUES),
    }
    for what, (demand, limit) in demands.items():
        if demand <= limit:
            continue
        excess = f"{_figure(demand)} {what}, and the limit is {limit:,}"
        if model.uncertainty is not None and random_nodes > 1:
            basis = f"a {model.uncertainty.method} basis of {_figure(polynomials)} polynomials"
            cause = f"{basis} is too large: it needs {excess}"
            yield Diagnostic(model.place("uncertainty", "method"), cause, "use `method: sampling`, or fewer `modes`")
        else:
            fix = f"lower `network.features` or `training.points`; or {coarser}"
            yield Diagnostic(velocity_place, f"the problem is too large: it needs {excess}", fix)
        return


def _figure(count: int) -> str:
    return f"{count:,}" if count < 10**12 else f"about 10^{round(math.log10(count))}"
