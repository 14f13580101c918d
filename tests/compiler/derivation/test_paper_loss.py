"""The compiled H¹ Galerkin loss against a literal evaluation of the paper's formulas, whose numbers are given.

The paper is "Error estimates of asymptotic-preserving neural networks in approximating stochastic linearized Boltzmann
equation". A function of velocity is a Python function of three tensors (1, 1, nodes); t and x are (points, 1, 1).
"""

import itertools
import math
from functools import cache

import numpy as np
import pytest
import torch
from formulas import slope
from problems import boltzmann, built, small

from apnn.runtime.random_space import RandomSpace
from apnn.runtime.state import Quadrature, State
from apnn.runtime.training.objective import Objective

EPSILON, MODES, Q = 0.3, 3, 1.5
SPACE = ("x1", "x2", "x3")
SPEC = small(
    boltzmann(
        3,
        "(1 + 0.3*z + (0.8 - 0.5*z)*cos_theta^2)/(4*pi)",
        "((1 + 0.4*z + 0.2*z^3)*cos(x1/4)*v2 + z^2*sin((x2 + x3)/5)*v1*v3)*M",
    ),
    uncertainty={
        "variables": {"z": {"distribution": "uniform", "range": [-1, 1]}},
        "method": "galerkin",
        "modes": MODES,
    },
    loss={"type": "apnn", "norm": "H1", "mode_exponent": Q, "constraints": "soft"},
    discretization={"degree": 5},
)


def kernel(cos_theta, z):
    return (1 + 0.3 * z + (0.8 - 0.5 * z) * cos_theta**2) / (4 * math.pi)


def initial_data(x, v, z):
    shear = (1 + 0.4 * z + 0.2 * z**3) * torch.cos(x[0] / 4) * v[1]
    return (shear + z**2 * torch.sin((x[1] + x[2]) / 5) * v[0] * v[2]) * root(v)


def product_rule(*rules):
    nodes = torch.tensor(list(itertools.product(*(nodes for nodes, _ in rules))), dtype=torch.float64).T
    weights = [math.prod(each) for each in itertools.product(*(weights for _, weights in rules))]
    return nodes, torch.tensor(weights, dtype=torch.float64)


def velocity_rule(count):
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    return product_rule(*[(nodes, weights * np.exp(nodes**2 / 2))] * 3)


VELOCITIES, DV = velocity_rule(6)
RANDOM_RULE = [(z, weight / 2) for z, weight in zip(*np.polynomial.legendre.leggauss(5), strict=True)]


def chaos(i, z):
    """(27), with modes counted from 1."""
    return [1 + 0 * z, 3**0.5 * z, 5**0.5 * (3 * z**2 - 1) / 2][i - 1]


def root(v):
    return torch.exp(-(v[0] ** 2 + v[1] ** 2 + v[2] ** 2) / 4) / (2 * math.pi) ** 0.75


def null_space(v):
    """(36), times M."""
    return [p * root(v) for p in (1, v[0], v[1], v[2], (v[0] ** 2 + v[1] ** 2 + v[2] ** 2 - 3) / 6**0.5)]


def bracket(function):
    """⟨function φ M⟩."""
    values = function(VELOCITIES)
    return [(values * phi * DV).sum(dim=-1, keepdim=True) for phi in null_space(VELOCITIES)]


def combination(moments, v):
    return sum(moment * phi for moment, phi in zip(moments, null_space(v), strict=True))


def without_fluid_part(function):
    moments = bracket(function)
    return lambda v: function(v) - combination(moments, v)


SHAPES = [
    without_fluid_part(lambda v: (v[0] * v[1] + v[2] ** 2) * root(v)),
    without_fluid_part(lambda v: (v[0] ** 3 - v[0] * v[1] * v[2] + v[1] ** 2 * v[2]) * root(v)),
]


def amplitude(n, i, t, x):
    """An arbitrary smooth function, not periodic, for variable n of mode i."""
    return torch.sin(n + i + (1 + 0.3 * n) * t + 0.2 * i * x[0] - 0.1 * (n + 1) * x[1] + 0.15 * x[2]) / i


def moments(i, t, x):
    return [amplitude(n, i, t, x) for n in range(5)]


def remainder(i, t, x, v):
    return sum(amplitude(5 + a, i, t, x) * shape(v) for a, shape in enumerate(SHAPES))


def solution(i, t, x, v):
    """(38)."""
    return combination(moments(i, t, x), v) + EPSILON * remainder(i, t, x, v)


def collision_integrand(shape, v):
    """cos θ, and all of the integrand of (31) but the kernel, with its weights: (nodes of v, of v*, of σ)."""
    star, dv_star = velocity_rule(2)
    (height, angle), d_sigma = product_rule(
        np.polynomial.legendre.leggauss(3), (np.arange(6) * math.pi / 3, [math.pi / 3] * 6)
    )
    ring = (1 - height**2).sqrt()
    sigma = torch.stack([ring * angle.cos(), ring * angle.sin(), height])[:, None, None]
    v, star = torch.stack(list(v)).reshape(3, -1, 1, 1), star[:, None, :, None]
    speed = (v - star).norm(dim=0)
    after = [(v + star) / 2 + sign * speed * sigma / 2 for sign in (1, -1)]
    change = sum(sign * shape(w) / root(w) for sign, w in zip((1, 1, -1, -1), (*after, v, star), strict=True))
    return (sigma * (v - star)).sum(dim=0) / speed, root(v) * root(star) ** 2 * change * dv_star[:, None] * d_sigma


def collisions(i, t, x, v):
    """(31) and (32)."""
    total = 0
    for a, shape in enumerate(SHAPES):
        cos_theta, integrand = collision_integrand(shape, v)
        for k in range(1, MODES + 1):
            s_ik = sum(kernel(cos_theta, z) * (chaos(i, z) * chaos(k, z) * dz) for z, dz in RANDOM_RULE)
            total = total + amplitude(5 + a, k, t, x) * (s_ik * integrand).sum(dim=(1, 2))
    return total


def macro_residual(i, t, x, v):
    """The first line of (54)."""
    fluxes = [torch.cat(bracket(lambda w, j=j: w[j] * solution(i, t, x, w)), dim=-1) for j in range(3)]
    return slope(torch.cat(moments(i, t, x), dim=-1), t) + sum(map(slope, fluxes, x))


def micro_residual(i, t, x, v):
    """The second line of (54)."""
    streaming = without_fluid_part(lambda w: sum(w[j] * slope(solution(i, t, x, w), x[j]) for j in range(3)))
    return EPSILON * slope(remainder(i, t, x, v), t) + streaming(v) - collisions(i, t, x, v)


def initial_residual(i, t, x, v):
    """(46)."""
    return solution(i, t, x, v) - sum(initial_data(x, v, z) * (chaos(i, z) * dz) for z, dz in RANDOM_RULE)


def region_rule(**fixed):
    """Gauss points in t and x, but for the coordinates that are `fixed`, and their weights."""
    nodes, weights = np.polynomial.legendre.leggauss(3)
    rules = {"t": ((nodes + 1) / 2, weights / 2)} | dict.fromkeys(SPACE, (math.pi * nodes, math.pi * weights))
    nodes, weights = product_rule(*(rules | {name: ([value], [1.0]) for name, value in fixed.items()}).values())
    return dict(zip(rules, nodes[:, :, None, None], strict=True)), weights[:, None, None]


REGIONS = {"interior": [region_rule()], "initial": [region_rule(t=0.0)]} | {
    f"boundary_{name}": [region_rule(**{name: end}) for end in (-math.pi, math.pi)] for name in SPACE
}


def with_gradients(residual, i, at):
    """A residual, its derivatives in x and its gradient in v, by the ending of their term's name."""
    t, *x = (values.clone().requires_grad_() for values in at.values())
    v = [component.reshape(1, 1, -1).clone().requires_grad_() for component in VELOCITIES]
    value = residual(i, t, x, v)
    parts = {"": value} | {f"_d{name}": slope(value, along) for name, along in zip(SPACE, x, strict=True)}
    if residual is macro_residual:
        return parts
    parts["_dv"] = torch.cat([slope(value, along) for along in v], dim=1)
    return {ending: part * DV.sqrt() for ending, part in parts.items()}


@cache
def literal_terms():
    """(49), (50), (55) and (56)."""
    parts = [("macro", macro_residual, "interior"), ("micro", micro_residual, "interior")]
    parts += [("initial", initial_residual, "initial"), *((name, solution, name) for name in list(REGIONS)[2:])]
    terms = {}
    for (name, residual, region), i in itertools.product(parts, range(1, MODES + 1)):
        first, *opposite = (with_gradients(residual, i, at) for at, _ in REGIONS[region])
        for ending, values in first.items():
            square = (opposite[0][ending] - values if opposite else values) ** 2  # (47) is this square
            integral = (square * REGIONS[region][0][1]).sum().item()
            terms[name + ending] = terms.get(name + ending, 0) + i ** (2 * Q) * integral
    return terms


def state_at(equations, at):
    shapes = [equations.space.project(shape(equations.space.grid)) for shape in SHAPES]

    def variables(at):
        x = [at[name] for name in SPACE]
        *fluid, first, second = (
            sum(chaos(i, at["z"]) * amplitude(n, i, at["t"], x) for i in range(1, MODES + 1)) for n in range(7)
        )
        return dict(zip(["rho", "u1", "u2", "u3", "T"], fluid, strict=True), g=first * shapes[0] + second * shapes[1])

    return State.of(variables, at)


def test_every_term_agrees_on_the_same_points():
    compiled, equations = built(SPEC)
    random = RandomSpace(compiled.layout)
    sample = {
        name: Quadrature(
            tuple(state_at(equations, at | random.nodes) for at, _ in sides), sides[0][1].sqrt(), random.weighing
        )
        for name, sides in REGIONS.items()
    }
    terms = {name: term.item() for name, term in equations.loss_terms(sample).items()}
    assert len(terms) == 4 + 5 + 5 + 3 * 5
    assert terms == pytest.approx(literal_terms(), rel=1e-9)


def test_the_sampled_points_estimate_the_same_integrals():
    compiled, equations = built(SPEC)
    objective = Objective(compiled.layout, equations)
    sample = objective.sample(objective.batch(0, 2048), lambda points: state_at(equations, points.at))
    terms = {name: term.item() for name, term in equations.loss_terms(sample).items()}
    assert terms == pytest.approx(literal_terms(), rel=0.02)
