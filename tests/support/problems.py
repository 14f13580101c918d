"""Specs that several tests vary, and each stage of the compiler run on them."""

import json
from functools import cache

from apnn.compiler.analysis.structure import analyse
from apnn.compiler.language import read_model
from apnn.compiler.pipeline import compile_spec
from apnn.runtime.equations import bind

TRANSPORT = {"extends": "transport_periodic"}
BGK = {"extends": "bgk_wave"}
BOLTZMANN = {"extends": "boltzmann_kernel"}
SMALL_NETWORK = {"width": 8, "depth": 2, "features": 12}


def varied(spec, **changes):
    """`spec` with changes, whose mappings merge by key."""
    merged = dict(spec)
    for key, value in changes.items():
        both = isinstance(value, dict) and isinstance(spec.get(key), dict)
        merged[key] = varied(spec[key], **value) if both else value
    return merged


def small(spec, **changes):
    """`spec` with a network and batches that take no time."""
    return varied(varied(spec, network=SMALL_NETWORK, training={"points": 32, "polish_points": 64}), **changes)


def gas(velocities, initial="maxwellian(1 + 0.3*sin(2*pi*x), 0, 1 + 0.2*cos(2*pi*x))"):
    """A periodic BGK gas with the velocity coordinates named."""
    return {
        "domain": {"time": {"t": [0, 0.1]}, "space": {"x": [0, 1]}, "velocity": dict.fromkeys(velocities, "real")},
        "parameters": {"Kn": 0.1},
        "definitions": {
            "rho": "integral(f)",
            "u": "integral(v*f)/rho",
            "T": f"integral(norm(v - u)^2*f)/({len(velocities)}*rho)",
        },
        "equation": f"dt(f) + {velocities[0]}*dx(f) = (maxwellian(rho, u, T) - f)/Kn",
        "scaling": {"knudsen": "Kn"},
        "initial": {"f": initial},
        "boundary": {"x": "periodic"},
        "outputs": ["rho", "T"],
    }


SHAKHOV = varied(
    BGK,
    definitions={
        "c": "v - u",
        "q": "integral(c*norm(c)^2*f)/2",
        "target": "maxwellian(rho, u, T)*(1 + dot(c, q)*(norm(c)^2/T - 5)/(15*rho*T^2))",
    },
    equation="dt(f) + vx*dx(f) = rho*sqrt(T)*(target - f)/Kn",
)
ELLIPSOIDAL = varied(
    gas(["vx", "vy"]),
    definitions={
        "c": "v - u",
        "Theta": "1.5*T*identity(2) - 0.5*integral(outer(c, c)*f)/rho",
        "target": "rho*exp(-dot(c, dot(inverse(Theta), c))/2)/(2*pi*sqrt(det(Theta)))",
    },
    equation="dt(f) + vx*dx(f) = (target - f)/Kn",
)
FOKKER_PLANCK = {
    "domain": {"time": {"t": [0, 1]}, "space": {"x": [0, "2*pi"]}, "velocity": {"v": "real"}},
    "parameters": {"eps": 0.5},
    "definitions": {"potential": "cos(x)", "rho": "integral(f)"},
    "equation": "eps*dt(f) + v*dx(f) - dx(potential)*dv(f) = dv(v*f + dv(f))/eps",
    "scaling": {"knudsen": "eps"},
    "initial": {"f": "maxwellian(1 + 0.5*sin(x), 0, 1)"},
    "boundary": {"x": "periodic"},
    "outputs": ["rho"],
}
DOUGHERTY = varied(gas(["v"]), equation="dt(f) + v*dx(f) = dv((v - u)*f + T*dv(f))/Kn")
VLASOV_POISSON = {
    "domain": {"time": {"t": [0, 5]}, "space": {"x": [0, "4*pi"]}, "velocity": {"v": "real"}},
    "unknowns": {"f": "kinetic", "phi": "field"},
    "definitions": {"rho": "integral(f)", "E": "-dx(phi)"},
    "equation": ["dt(f) + v*dx(f) + E*dv(f) = 0", "dx(E) = rho - 1"],
    "initial": {"f": "maxwellian(1 + 0.05*cos(x/2), 0, 1)"},
    "boundary": {"x": "periodic"},
    "outputs": ["E"],
}
HIGH_FIELD = varied(
    VLASOV_POISSON,
    parameters={"eps": 0.1},
    equation=["dt(f) + v*dx(f) + E*dv(f)/eps = dv(v*f + dv(f))/eps", "dx(E) = rho - 1"],
    scaling={"knudsen": "eps"},
)
INFLOW = varied(TRANSPORT, initial={"f": 0}, boundary={"x": {"lower": {"inflow": 1}, "upper": {"inflow": 0}}})
COUETTE = {
    "domain": {"space": {"x": [-0.5, 0.5]}, "velocity": {"v": "real"}},
    "unknowns": {"g": "kinetic"},
    "parameters": {"k": 1},
    "definitions": {"G": "exp(-v^2)/sqrt(pi)", "u": "integral(g)"},
    "equation": "v*dx(g) = (u*G - g)/k",
    "scaling": {"knudsen": "k"},
    "boundary": {"x": {"lower": {"inflow": "-G/2"}, "upper": {"inflow": "G/2"}}},
    "outputs": ["u"],
}


def boltzmann(dimensions, kernel, initial):
    """A linearized Boltzmann equation on a torus of 0 to 3 dimensions, in the acoustic scaling."""
    space = {f"x{i + 1}": ["-pi", "pi"] for i in range(dimensions)}
    spec = {
        "domain": {"time": {"t": [0, 1]}, "velocity": dict.fromkeys(["v1", "v2", "v3"], "real")},
        "unknowns": {"h": "kinetic"},
        "parameters": {"eps": 0.3},
        "definitions": {"M": "sqrt(maxwellian(1, 0, 1))", "B": kernel, "rho": "integral(h*M)"},
        "equation": f"dt(h){' + dot(v, grad(h))' if space else ''} = linearized_boltzmann(h, B)/eps",
        "scaling": {"knudsen": "eps"},
        "initial": {"h": initial},
        "outputs": ["rho"],
    }
    return varied(spec, domain={"space": space}, boundary=dict.fromkeys(space, "periodic")) if space else spec


def structure_of(spec):
    return analyse(read_model(spec))


def built(spec):
    """The compiled problem and its bound equations. Tests share them, and must not change them."""
    return _built(json.dumps(spec))


@cache
def _built(text):
    compiled = compile_spec(json.loads(text))
    return compiled, bind(compiled.source)
