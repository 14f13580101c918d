"""The same mathematics gives the same structure, settings and loss, however it is written."""

import pytest
import torch
from formulas import random_objective
from problems import BGK, TRANSPORT, built, gas, small, varied

PEAK = "rho/(2*pi*T)^1.5"
RENAMED = {
    "domain": {"time": {"s": [0, 0.1]}, "space": {"y": [-0.5, 0.5]}, "velocity": dict.fromkeys("abc", "real")},
    "unknowns": {"I": "kinetic"},
    "parameters": {"ε": 0.01},
    "definitions": {
        "N": "integral(I)",
        "beta": "integral(v*I)/N",
        "E": "integral(dot(v, v)*I)/2",
        "θ": "2*E/(3*N) - norm(beta)^2/3",
        "gamma": "N*(2*pi*θ)^(-3/2)*exp(-norm(v - beta)^2/(2*θ))",
        "lambda": "1 + sin(2*pi*y + 0.2)/2",
    },
    "equation": "gamma - ε*a*dy(I) = I + ε*ds(I)",
    "scaling": {"knudsen": "ε"},
    "initial": {"I": "(1 + sin(2*pi*y)/2)*exp(-(a^2 + b^2 + c^2)/(2*lambda))/sqrt(2*pi*lambda)^3"},
    "boundary": {"y": "periodic"},
    "loss": {"type": "weighted_l2", "weight": "1 + dot(v, v)^2/10"},
    "outputs": ["N"],
}


def bgk(equation="dt(f) + vx*dx(f) = (M - f)/Kn", maxwellian="maxwellian(rho, u, T)"):
    return varied(BGK, definitions={"M": maxwellian}, equation=equation)


def linearized(collision):
    return varied(
        gas(["v"], "sin(2*pi*x)*M"),
        definitions={"M": "maxwellian(1, 0, 1)", "u": "integral(v*f)", "T": "integral((v^2 - 1)*f)"},
        equation=f"dt(f) + v*dx(f) = {collision}/Kn",
    )


LINEARIZED = linearized("(M*(rho + u*v + T*(v^2 - 1)/2) - f)")
SPELLINGS = {
    "other names": (BGK, RENAMED),
    "one exponential": (BGK, bgk(maxwellian=f"{PEAK}*exp(-norm(v - u)^2/(2*T))")),
    "a product": (
        BGK,
        bgk(maxwellian=f"{PEAK}*exp(-(vx - u[0])^2/2/T)*exp(-(vy - u[1])^2/2/T)/exp((vz - u[2])^2/2/T)"),
    ),
    "multiplied out": (BGK, bgk(maxwellian=f"{PEAK}*exp((2*dot(u, v) - dot(v, v) - dot(u, u))/(2*T))")),
    "all in the exponent": (BGK, bgk(maxwellian="exp(log(rho) - 1.5*log(2*pi*T) - 0.5*dot(v - u, v - u)/T)")),
    "in thermal speeds": (BGK, bgk(maxwellian=f"{PEAK}*exp(-norm((v - u)/sqrt(2*T))^2)")),
    "a power": (BGK, bgk(maxwellian=f"{PEAK}*exp(-norm(v - u)^2)^(1/(2*T))")),
    "rearranged": (BGK, bgk("f/Kn + dx(vx*f) = M/Kn - dt(f)")),
    "times Kn": (BGK, bgk("0 = Kn*(dt(f) + dot(v, grad(f))) + f - M")),
    "times a function": (BGK, bgk("(2 + cos(2*pi*x))*(dt(f) + vx*dx(f)) = (2 + cos(2*pi*x))*(M - f)/Kn")),
    "times a function, termwise": (BGK, bgk("(2 + t)*dt(f) + 2*vx*dx(f) + t*vx*dx(f) = (2 + t)*(M - f)/Kn")),
    "times the density": (BGK, bgk("rho*dt(f) + rho*vx*dx(f) = rho*(M - f)/Kn")),
    "transport, divided": (TRANSPORT, varied(TRANSPORT, equation="dt(f) + v/eps*dx(f) + sigma/eps^2*(f - rho) = 0")),
    "transport, by sigma": (TRANSPORT, varied(TRANSPORT, equation="(eps^2*dt(f) + eps*v*dx(f))/sigma + f = rho")),
    "transport, integral": (
        TRANSPORT,
        varied(TRANSPORT, equation="eps*dt(f) + div(v*f) = integral(sigma*(f' - f))/(2*eps)"),
    ),
    "linearized, kernel": (LINEARIZED, linearized("(M*integral((1 + v*v' + (v^2 - 1)*(v'^2 - 1)/2)*f') - f)")),
    "linearized, by hand": (LINEARIZED, linearized("(exp(-v^2/2)/sqrt(2*pi)*(rho - T/2 + v*(u + v*T/2)) - f)")),
}


def summary(spec):
    """All that was derived, without the spec's names."""
    compiled, _ = built(spec)
    structure, settings = compiled.system.structure, compiled.settings
    (collision,) = structure.collisions.values()
    basis = settings.discretization
    return {
        "collision": (len(collision.polynomials), collision.profile is None, structure.regime, structure.linear),
        "basis": (list(basis.axes.values()), basis.indices()),
        "network": {k: list(v.values()) if isinstance(v, dict) else v for k, v in vars(settings.network).items()},
        "training": settings.training,
        "variables": [(each.role, each.positive) for each in compiled.layout.variables],
        "departure": compiled.layout.departure,
    }


@torch.no_grad()
def loss_terms(spec):
    objective = random_objective(spec)
    return [term.item() for term in objective.loss_terms(objective.batch(0, 8)).values()]


@pytest.mark.parametrize("name", SPELLINGS)
def test_spelling_changes_nothing(name):
    plain, other = map(small, SPELLINGS[name])
    assert summary(other) == summary(plain)
    assert loss_terms(other) == pytest.approx(loss_terms(plain), rel=1e-9)
