"""The observed orders of convergence, on manufactured solutions."""

import math

import pytest
import torch

from apnn.compiler.pipeline import compile_spec
from apnn.runtime.classical.axes import Elements, Fourier
from apnn.runtime.classical.grid import Grid
from apnn.runtime.classical.steady import settle
from apnn.runtime.classical.stepping import STAGES, Radau
from apnn.runtime.classical.system import DiscreteSystem
from apnn.runtime.classical.untrained import UNTRAINED
from apnn.runtime.equations import bind


def discrete(spec, axis, *settings):
    compiled = compile_spec(spec, [*UNTRAINED, *settings])
    return DiscreteSystem(compiled, bind(compiled.source), Grid((axis,), ()))


@pytest.mark.parametrize(("stages", "frequency", "steps"), [(2, 3, 16), (4, 8, 8), (STAGES, 20, 8)])
def test_order_in_time_is_twice_the_stages_less_one(slab, stages, frequency, steps):
    spec = slab(
        definitions={"F": f"2 + (1 + v)*sin(2*pi*x - {frequency}*t)"},
        equation="dt(f) + v*dx(f)/4 = rho - f + dt(F) + v*dx(F)/4 - average(F) + F",
        initial={"f": "2 + (1 + v)*sin(2*pi*x)"},
    )
    axis = Fourier("x", 0, 1, 1)

    def error(count):
        system = discrete(spec, axis)
        radau = Radau(system, 0.0, stages)
        for _ in range(count):
            radau.accept(1 / count, radau.attempt(1 / count, 1e-11))
        state = system.unknowns.state(system.grid.positions, {(): radau.values})
        exact = 2 + torch.sin(2 * math.pi * axis.coordinates["x"] - frequency)
        return (system.equations.outputs(state)["rho"].flatten() - exact).norm()

    order = math.log2(error(steps) / error(2 * steps))
    print(order)
    assert order == pytest.approx(2 * stages - 1, abs=0.3)


@pytest.mark.parametrize("degree", [2, 4])
@pytest.mark.parametrize("eps", [1, 1e-6])
def test_order_on_a_bounded_axis_is_the_degree_plus_one(slab, degree, eps):
    spec = slab(
        steady=True,
        parameters={"eps": eps},
        definitions={"R": "sin(3*x)", "F": "R - eps*v*dx(R)"},
        equation="v*dx(f) = (rho - f)/eps - eps*v^2*dx(dx(R))",
        scaling={"knudsen": "eps"},
        boundary={"x": {"lower": {"inflow": "F"}, "upper": {"inflow": "F"}}},
    )
    x = torch.linspace(0, 1, 301, dtype=torch.float64)

    def error(count):
        axis = Elements("x", tuple(i / count for i in range(count + 1)), degree)
        system = discrete(spec, axis, "discretization.axes.v.size=8")
        state = system.unknowns.state(system.grid.positions, {(): settle(system, 1e-9)[0]})
        rho = system.equations.outputs(state)["rho"].flatten()
        return (axis.interpolation({"x": x}) @ rho - torch.sin(3 * x)).norm()

    order = math.log2(error(8) / error(16))
    print(order)
    assert order == pytest.approx(degree + 1, abs=0.3)
