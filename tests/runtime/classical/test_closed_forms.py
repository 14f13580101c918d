"""One kind of problem a test, each with a solution that is known in closed form."""

import numpy as np
import pytest
from numpy import cos, exp, pi, sin
from scipy import integrate, special

from apnn.compiler.errors import InputError

X = np.linspace(0, 1, 23)


def relaxation(**sections):
    """No space: the flux of 1 + v decays as exp(−rate t)/3."""
    return {
        "domain": {"time": {"t": [0, 1]}, "velocity": {"v": [-1, 1]}},
        "definitions": {"flux": "average(v*f)"} | sections.pop("definitions", {}),
        "equation": "dt(f) = rate*(average(f) - f)",
        "initial": {"f": "1 + v"},
        "outputs": ["flux"],
    } | sections


def test_an_initial_layer_is_resolved(solved):
    spec = relaxation(parameters={"eps": 1e-7}, definitions={"rate": "1/eps"}, scaling={"knudsen": "eps"})
    t = np.array([0, 1e-9, 3e-8, 2e-7, 1e-6, 1e-3, 1])
    assert solved(spec)(t=t)["flux"] == pytest.approx(exp(-t / 1e-7) / 3, abs=1e-5)


def test_a_parameter_that_ranges(solved):
    run = solved(relaxation(parameters={"rate": {"range": [0.01, 30], "scale": "log"}}))
    rate = np.geomspace(0.01, 30, 17)
    assert run(t=0.4, rate=rate)["flux"] == pytest.approx(exp(-0.4 * rate) / 3, abs=1e-5)


def test_a_gauss_rule_gives_statistics_and_single_values(solved):
    variables = {
        "z": {"distribution": "uniform", "range": [-1, 1]},
        "w": {"distribution": "normal", "mean": 0, "std": 0.2},
    }
    run = solved(
        relaxation(
            definitions={"rate": "2 + z"},
            initial={"f": "1 + v*exp(-w)"},
            uncertainty={"variables": variables, "method": "galerkin"},
        )
    )
    mean, square = (exp(-2 * n + 0.02 * n**2) * np.sinh(n) / n / 3**n for n in (1, 2))
    assert run(t=1)["flux_mean"] == pytest.approx(mean, rel=1e-6)
    assert run(t=1)["flux_std"] == pytest.approx(np.sqrt(square - mean**2), rel=1e-6)
    assert run(t=1, z=X, w=0.1)["flux"] == pytest.approx(exp(-2.1 - X) / 3, rel=1e-4)


def test_many_variables_are_sampled(solved):
    variables = {"z": {"distribution": "uniform", "range": [-1, 1], "size": 12}}
    rate = {"rate": "1 + sum(z[i]/(5 + 5*i), i, 0, 11)"}
    run = solved(relaxation(definitions=rate, uncertainty={"variables": variables, "method": "sampling"}))
    slopes = 1 / (5 + 5 * np.arange(12))
    mean, square = (exp(-n) * np.prod(np.sinh(n * slopes) / (n * slopes)) / 3**n for n in (1, 2))
    assert run(t=1)["flux_mean"] == pytest.approx(mean, rel=1e-5)
    assert run(t=1)["flux_std"] == pytest.approx(np.sqrt(square - mean**2), rel=2e-4)
    with pytest.raises(InputError, match="samples of them only"):
        run(t=1, **{f"z_{i}": 0.1 for i in range(12)})


def test_free_streaming_in_two_dimensions(solved):
    spec = {
        "domain": {
            "time": {"t": [0, 1]},
            "space": {"x": [0, "2*pi"], "y": [0, "pi"]},
            "velocity": {"a": "real", "b": "real"},
        },
        "definitions": {"rho": "integral(f)"},
        "equation": "dt(f) + dot(v, grad(f)) = 0",
        "initial": {"f": "maxwellian(2 + sin(x + 2*y), 0, 1)"},
        "boundary": {"x": "periodic", "y": "periodic"},
        "outputs": ["rho"],
    }
    rho = solved(spec)(t=X, x=5 * X, y=0.3)["rho"]
    assert rho == pytest.approx(2 + sin(5 * X + 0.6) * exp(-2.5 * X**2), abs=1e-4)


def test_an_absorbing_slab_has_the_exponential_integral(solved, slab):
    spec = slab(
        steady=True, equation="v*dx(f) = -2*f", boundary={"x": {"lower": {"inflow": 1}, "upper": {"inflow": 0}}}
    )
    assert solved(spec, tolerance=1e-5)(x=X)["rho"] == pytest.approx(special.expn(2, 2 * X) / 2, abs=2e-5)


def test_a_knudsen_layer_sets_the_boundary_value_of_the_diffusion_limit(solved, slab):
    spec = slab(
        steady=True,
        parameters={"eps": 1e-7},
        equation="v*dx(f) = (rho - f)/eps",
        scaling={"knudsen": "eps"},
        boundary={"x": {"lower": {"inflow": "v"}, "upper": {"inflow": 0}}},
    )
    hopf = 0.7104460896  # a scheme that does not resolve the layer gives 17/24
    assert solved(spec)(x=X[1:-1])["rho"] == pytest.approx(hopf * (1 - X[1:-1]), abs=1e-5)


def test_a_bounded_axis_beside_a_periodic_one(solved):
    spec = {
        "domain": {"space": {"y": [0, 1], "x": [0, 1]}, "velocity": {"v": [1, 2]}},
        "definitions": {"rho": "average(f)"},
        "equation": "v*dx(f) + v*dy(f)/2 = -v*f",
        "boundary": {"y": "periodic", "x": {"lower": {"inflow": "sin(2*pi*y)"}, "upper": {"inflow": 0}}},
        "outputs": ["rho"],
    }
    assert solved(spec)(x=X, y=0.2)["rho"] == pytest.approx(exp(-X) * sin(2 * pi * (0.2 - X / 2)), abs=1e-4)


def test_a_gas_leaves_through_neumann_ends_as_if_they_were_not_there(solved):
    bump = "initial.f=maxwellian(1 + 0.2*exp(-120*x^2), 0, 1)"
    settings = (bump, "Kn=0.003", "domain.time.t=[0, 0.05]")
    at = {"t": 0.05, "x": X - 0.5}
    ring = solved("bgk_wave", *settings, tolerance=1e-4)(**at)
    tube = solved("bgk_wave", *settings, "boundary.x=neumann", tolerance=3e-4)(**at)
    for name in ring:
        assert tube[name] == pytest.approx(ring[name], abs=1e-5)


def test_specular_walls_mirror_a_ring(solved):
    settings = ("eps=0.3", "definitions.sigma=1", "domain.time.t=[0, 0.05]")
    ring = solved("transport_periodic", *settings)
    box = solved("transport_periodic", *settings, "domain.space.x=[0, 0.5]", "boundary.x=specular")
    assert box(t=0.05, x=X / 2)["rho"] == pytest.approx(ring(t=0.05, x=X / 2)["rho"], abs=1e-5)


def charged(slab, source, **sections):
    return slab(
        unknowns={"f": "kinetic", "phi": "field"},
        equation=["dt(f) = -f", f"-dx(dx(phi)) = {source}"],
        outputs=["phi"],
        **sections,
    )


def test_a_periodic_field_has_zero_mean_from_the_start(solved, slab):
    run = solved(charged(slab, "rho", initial={"f": "cos(2*pi*x)"}))
    for t in (0, 0.5):
        assert run(t=t, x=X)["phi"] == pytest.approx(exp(-t) * cos(2 * pi * X) / (2 * pi) ** 2, abs=1e-7)


def test_a_field_with_a_net_source_on_a_ring_is_refused(solved, slab):
    with pytest.raises(InputError, match="does not average to zero"):
        solved(charged(slab, "rho", initial={"f": "1 + cos(2*pi*x)"}))


def test_a_field_between_a_dirichlet_and_a_neumann_end(solved):
    spec = {
        "domain": {"space": {"x": [0, 1]}, "velocity": {"v": [1, 2]}},
        "unknowns": {"f": "kinetic", "phi": "field"},
        "equation": ["v*dx(f) = -v*f", "dx(dx(phi)) = average(f)"],
        "boundary": {
            "x": {
                "lower": {"f": {"inflow": 1}, "phi": {"dirichlet": 2}},
                "upper": {"f": {"inflow": 0}, "phi": {"neumann": 0}},
            }
        },
        "outputs": ["phi"],
    }
    assert solved(spec)(x=X)["phi"] == pytest.approx(exp(-X) + 1 + X / np.e, abs=1e-6)


def test_a_nonlinear_steady_problem(solved):
    spec = {
        "domain": {"space": {"x": [0, 1]}, "velocity": {"v": [1, 2]}},
        "definitions": {"rho": "average(f)"},
        "equation": "v*dx(f) = -8*v*rho*f",
        "boundary": {"x": {"lower": {"inflow": 1}, "upper": {"inflow": 0}}},
        "outputs": ["rho"],
    }
    assert solved(spec)(x=X)["rho"] == pytest.approx(1 / (1 + 8 * X), abs=1e-5)


def test_a_shear_wave_in_the_diffusive_scaling_decays_by_its_viscosity(solved):
    # Maxwell molecules with this kernel have viscosity 2.
    spec = {
        "domain": {"time": {"t": [0, 0.5]}, "space": {"x": ["-pi", "pi"]}, "velocity": dict.fromkeys("abc", "real")},
        "parameters": {"eps": 1e-5},
        "definitions": {"M": "sqrt(maxwellian(1, 0, 1))", "u": "integral(b*f*M)"},
        "equation": "eps*dt(f) + a*dx(f) = linearized_boltzmann(f, 1/(4*pi))/eps",
        "scaling": {"knudsen": "eps"},
        "initial": {"f": "sin(x)*b*M"},
        "boundary": {"x": "periodic"},
        "outputs": ["u"],
    }
    assert solved(spec)(t=X / 2, x=1)["u"] == pytest.approx(sin(1) * exp(-X), abs=1e-6)


def test_a_grid_is_refined_beside_polynomials_that_are_resolved(solved):
    """Against the equations of the moments ∫ exp(inθ) f dθ, at Gauss nodes of the frequency."""
    omega, weights = special.roots_hermitenorm(30)
    n = np.arange(1, 25)[:, None]

    def rates(t, flat):
        moments = np.vstack([np.ones(30), flat.reshape(24, 30), np.zeros(30)])
        order = moments[1] @ weights / weights.sum()
        own = (0.3j * n * omega - 0.25 * n**2) * moments[1:-1]
        return (own + n * (order * moments[:-2] - order.conjugate() * moments[2:])).ravel()

    start = (0.2 * (n == 1) + 0j * omega).ravel()
    first = integrate.solve_ivp(rates, (0, 4), start, rtol=1e-9, atol=1e-12).y[:30, -1]
    run = solved("kuramoto", tolerance=1e-3)
    assert run.reference.converged
    assert run.reference.resolution["velocity"] < 800
    assert run(t=4)["r"] == pytest.approx(abs(first @ weights) / weights.sum(), rel=1e-4)
