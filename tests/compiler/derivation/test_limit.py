"""The emitted fluid limits against the textbook equations, on manufactured fields."""

import math

import pytest
import torch
from problems import BGK, BOLTZMANN, COUETTE, FOKKER_PLANCK, TRANSPORT, VLASOV_POISSON, varied

from apnn.compiler.pipeline import compile_spec
from apnn.runtime.equations import bind
from apnn.runtime.state import State

STREAMING = "eps*dt(f) + v*dx(f)"


def fields(at):
    t, x = at["t"], at["x"]
    return {
        "rho": 2 + torch.sin(3 * x + t),
        "u": 0.4 * torch.cos(2 * x) * (1 + t),
        "w": torch.sin(x - 2 * t),
        "T": 1.5 + 0.5 * torch.cos(x - t),
        "phi": torch.sin(2 * x) * torch.exp(t),
    }


class Point:
    """Manufactured fields at some points, with derivatives by reverse-mode autograd."""

    def __init__(self):
        self.t, self.x = (torch.rand(6, 1, 1, dtype=torch.float64, requires_grad=True) for _ in range(2))
        vars(self).update(fields({"t": self.t, "x": self.x}))
        self.sigma = 1 + 0.5 * torch.sin(2 * math.pi * self.x)

    def dt(self, values):
        return torch.autograd.grad(values.sum(), self.t, create_graph=True)[0]

    def dx(self, values):
        return torch.autograd.grad(values.sum(), self.x, create_graph=True)[0]

    def diffusion(self, coefficient):
        return self.dt(self.rho) - self.dx(coefficient * self.dx(self.rho))


def euler(p):
    energy = p.rho * p.u**2 + 3 * p.rho * p.T
    return {
        "rho": p.dt(p.rho) + p.dx(p.rho * p.u),
        "ux": p.dt(p.rho * p.u) + p.dx(p.rho * p.u**2 + p.rho * p.T),
        "T": p.dt(energy) + p.dx((energy + 2 * p.rho * p.T) * p.u),
    }


def acoustics(p):
    c = math.sqrt(6) / 3
    return {
        "rho": p.dt(p.rho) + p.dx(p.u),
        "u1": p.dt(p.u) + p.dx(p.rho + c * p.T),
        "u2": p.dt(p.w),
        "T": p.dt(p.T) + c * p.dx(p.u),
    }


def brownian(force, relaxation="dv(v*f + dv(f))", **changes):
    return varied(FOKKER_PLANCK, equation=f"{STREAMING} + {force}*dv(f) = {relaxation}/eps", **changes)


def transport(right):
    return varied(TRANSPORT, equation=f"{STREAMING} = {right}")


CASES = {
    "transport": (TRANSPORT, lambda p: {"rho": p.diffusion(1 / (3 * p.sigma))}),
    "anisotropic, with absorption and a source": (
        transport("sigma*(average((1 + 3*0.4*v*v')*f') - f)/eps - eps*0.3*f + eps*sin(2*pi*x)"),
        lambda p: {"rho": p.diffusion(1 / (3 * p.sigma * 0.6)) + 0.3 * p.rho - torch.sin(2 * math.pi * p.x)},
    ),
    "diffusion in angle": (transport("dv((1 - v^2)*dv(f))/eps"), lambda p: {"rho": p.diffusion(1 / 6)}),
    "a rate that varies with velocity": (
        transport("(2 + v^2)*(3*integral((2 + v^2)*f)/14 - f)/eps"),
        lambda p: {"rho": p.diffusion(1 - math.sqrt(2) * math.atan(1 / math.sqrt(2)))},
    ),
    "a rate that varies with density": (
        transport("(1 + rho^2)*(rho - f)/eps"),
        lambda p: {"rho": p.diffusion(1 / (3 + 3 * p.rho**2))},
    ),
    "drift-diffusion": (brownian("sin(x)"), lambda p: {"rho": p.diffusion(1) + p.dx(torch.sin(p.x) * p.rho)}),
    "a varying temperature": (
        brownian("0", "(maxwellian(rho, 0, 2 + sin(x)) - f)"),
        lambda p: {"rho": p.dt(p.rho) - p.dx(p.dx((2 + torch.sin(p.x)) * p.rho))},
    ),
    "a self-consistent field": (
        varied(
            FOKKER_PLANCK,
            unknowns={"f": "kinetic", "phi": "field"},
            equation=[f"{STREAMING} - dx(phi)*dv(f) = dv(v*f + dv(f))/eps", "-dx(dx(phi)) = rho - 1"],
        ),
        lambda p: {"rho": p.diffusion(1) - p.dx(p.dx(p.phi) * p.rho), "phi": -p.dx(p.dx(p.phi)) - p.rho + 1},
    ),
    "high field": (
        varied(FOKKER_PLANCK, equation="dt(f) + v*dx(f) + sin(x)*dv(f)/eps = dv(v*f + dv(f))/eps"),
        lambda p: {"rho": p.dt(p.rho) + p.dx(torch.sin(p.x) * p.rho)},
    ),
    "steady": (COUETTE, lambda p: {"rho": -p.dx(p.dx(p.rho)) / 2}),
    "Euler": (BGK, euler),
    "acoustics": (varied(BOLTZMANN, discretization={"degree": 4}), acoustics),
}


@pytest.mark.parametrize("case", CASES)
def test_the_limit_is_the_textbook_one(case):
    spec, textbook = CASES[case]
    compiled, point = compile_spec(spec), Point()

    def named(at):
        values = fields(at)
        return values | {"ux": values["u"], "u1": values["u"], "u2": values["w"]}

    state, asked = State.of(named, {"t": point.t.detach(), "x": point.x.detach()}), set()
    found = bind(compiled.source).limit(State(state.at, lambda key: asked.add(key[1:]) or state(*key)))
    expected = textbook(point)
    assert list(found) == list(expected)
    torch.testing.assert_close(found, {name: value.detach() for name, value in expected.items()}, rtol=1e-7, atol=1e-7)
    assert asked | {()} == set(compiled.layout.limit_derivatives)


@pytest.mark.parametrize(
    "spec",
    [
        VLASOV_POISSON,
        varied(TRANSPORT, scaling=None),
        transport("(average(exp(v*v')*f') - average(exp(v*v'))*f)/eps"),
        varied(
            BOLTZMANN, scaling={"regime": "diffusive"}, equation="eps*dt(h) + v1*dx(h) = linearized_boltzmann(h, B)/eps"
        ),
    ],
)
def test_no_limit_is_emitted_where_none_closes(spec):
    compiled = compile_spec(spec)
    assert compiled.layout.limit_derivatives is None
    assert "def limit" not in compiled.source
