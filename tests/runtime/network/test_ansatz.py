"""What holds for all weights."""

import math
from functools import reduce

import pytest
import torch
from formulas import distance, normal, points, random_objective, size, slope
from problems import BGK, BOLTZMANN, FOKKER_PLANCK, TRANSPORT, gas, small, varied

from apnn.runtime.network.trained import TrainedNetwork

DERIVATIVES = [("t",), ("x",), ("t", "x"), ("x", "x"), ("t", "t", "x"), ("x", "x", "x")]
BEAMS = varied(
    gas(["v"], "maxwellian(1 + 0.3*sin(2*pi*x), 0.6, 0.8) + maxwellian(0.5, -0.7, 1)"),
    parameters={"Kn": 0.005},
    discretization={"degree": 30},
)
SLANTED = varied(TRANSPORT, parameters={"eps": 0.05}, initial={"f": "1 + v*cos(2*pi*x) + v^2"})
FAMILY = varied(SLANTED, parameters={"eps": {"range": [1e-2, 1], "scale": "log"}})

# A spec, and its initial data as a function of x and the velocity.
CASES = {
    "transport": (TRANSPORT, lambda x, v: 1 + 0.5 * torch.cos(2 * math.pi * x) + 0 * v),
    "slanted": (SLANTED, lambda x, v: 1 + v * torch.cos(2 * math.pi * x) + v**2),
    "family": (FAMILY, lambda x, v: 1 + v * torch.cos(2 * math.pi * x) + v**2),
    "beams": (BEAMS, lambda x, v: (1 + 0.3 * (2 * math.pi * x).sin()) * normal(v, 0.6, 0.8) + 0.5 * normal(v, -0.7)),
    "drifting particles": (
        varied(FOKKER_PLANCK, initial={"f": "maxwellian(1, 0.3*sin(x), 1)"}, discretization={"degree": 20}),
        lambda x, v: normal(v, 0.3 * torch.sin(x)),
    ),
    "galerkin": (
        varied(BOLTZMANN, initial={"h": "(cos(x) + v1*v2)*M"}),
        lambda x, v1, v2, v3: (torch.cos(x) + v1 * v2) * (normal(v1) * normal(v2) * normal(v3)).sqrt(),
    ),
}
network_types = pytest.mark.parametrize("network", ["mlp", "separable"])


def network_of(spec, network, spread=0.05):
    objective = random_objective(small(spec, network={"type": network}), spread)
    layout = objective.layout
    ranges = {each.name: (each.lower, each.upper) for each in layout.inputs} | dict.fromkeys(layout.random, (-1, 1))
    return layout, TrainedNetwork(layout, objective.exact_equations, objective.ansatz.state_dict()), ranges


@network_types
@pytest.mark.parametrize("name", ["slanted", "family", "beams", "galerkin"])
def test_forward_derivatives_agree_with_autograd(name, network):
    layout, trained, ranges = network_of(CASES[name][0], network)
    at = points(**ranges | {"t": (0, 0.01)})  # inside the initial layer
    forward = trained.state(at, DERIVATIVES)
    at |= {name: at[name].clone().requires_grad_() for name in "tx"}
    plain = trained.state(at, [()])
    for variable in layout.variables:
        for index in DERIVATIVES:
            truth = reduce(slope, (at[name] for name in index), plain(variable.name))
            assert distance(forward(variable.name, *index), truth) < 1e-9, (variable.name, index)


@network_types
@pytest.mark.parametrize("name", CASES)
def test_the_initial_data_hold(name, network):
    spec, data = CASES[name]
    layout, trained, ranges = network_of(spec, network)
    space, unknown = trained.equations.space, layout.variables[0].unknown

    def error(t):
        at = points(**ranges | {"t": (t, t)})
        values = space.values(trained.equations.assemble(trained.state(at, [()]))(unknown))
        return distance(values, data(at["x"], *space.grid))

    assert error(0.0) < 1e-8
    assert error(0.1) > 1e-3


@network_types
@pytest.mark.parametrize("name", CASES)
def test_variables_and_their_slopes_are_periodic(name, network):
    layout, trained, ranges = network_of(CASES[name][0], network)
    lower, upper = (trained.state(points(**ranges | {"x": (end, end)}), [("x",)]) for end in ranges["x"])
    for variable in layout.variables:
        assert distance(lower(variable.name), upper(variable.name)) < 1e-12
        assert distance(lower(variable.name, "x"), upper(variable.name, "x")) < 1e-12


@network_types
def test_density_and_temperature_stay_positive(network):
    _, trained, ranges = network_of(BGK, network, spread=1.0)
    state = trained.state(points(200, **ranges), [()])
    for name in ("rho", "T"):
        assert 0 < state(name).min() < 0.4


@network_types
@pytest.mark.parametrize(
    ("spec", "invariants"),
    [
        (SLANTED, lambda v: [1]),
        (BEAMS, lambda v: [1, v, v**2]),
        (BGK, lambda *v: [1, *v, sum(c**2 for c in v)]),
        (BOLTZMANN, lambda *v: [p * math.prod(map(normal, v)).sqrt() for p in (1, *v, sum(c**2 for c in v))]),
    ],
    ids=["transport", "beams", "bgk", "boltzmann"],
)
def test_the_remainder_has_no_conserved_moments(spec, invariants, network):
    _, trained, ranges = network_of(spec, network)
    space = trained.equations.space
    remainder = space.values(trained.state(points(**ranges | {"t": (0, 0.01)}), [()])("g"))
    for invariant in invariants(*space.grid):
        integrand = remainder * invariant
        assert size(space.integrate(integrand)) < 1e-12 * size(space.integrate(integrand.abs()))


def test_shared_values_of_sampled_variables_give_what_each_point_gives_alone():
    _, trained, ranges = network_of({"extends": "transport_uncertain"}, "mlp")
    at = points(3, **ranges)
    shared = {name: values if name in "tx" else values.transpose(0, 1) for name, values in at.items()}
    crossed = trained.state(shared, [("x",)])("g", "x")
    assert distance(crossed.diagonal().T, trained.state(at, [("x",)])("g", "x")[:, 0]) < 1e-12


@network_types
@pytest.mark.parametrize("spec", ["bgk_riemann", "heat_flow", varied(BOLTZMANN, loss={"constraints": "soft"})], ids=str)
def test_one_pass_over_all_regions_gives_the_state_of_each(spec, network):
    spec = {"extends": spec} if isinstance(spec, str) else spec
    objective = random_objective(small(spec, network={"type": network}), 0.05)
    sides = [side for region in objective.batch(0, 32).values() for side in region.sides]
    assert len(sides) > 2
    for side, found in zip(sides, objective.ansatz.states(sides), strict=True):
        wanted = objective.ansatz(side)
        for key in ((each.name, *along) for each in objective.layout.variables for along in side.indices):
            torch.testing.assert_close(found(*key), wanted(*key), rtol=1e-10, atol=1e-12)
