"""What analysis finds, against what the theory of each equation says."""

import json
import math

import pytest
from problems import (
    BGK,
    BOLTZMANN,
    COUETTE,
    DOUGHERTY,
    ELLIPSOIDAL,
    FOKKER_PLANCK,
    HIGH_FIELD,
    INFLOW,
    SHAKHOV,
    TRANSPORT,
    VLASOV_POISSON,
    gas,
    small,
    structure_of,
    varied,
)

import apnn
from apnn.compiler.calculus import differentiate
from apnn.compiler.errors import SpecError
from apnn.compiler.graph import substitute
from apnn.compiler.pipeline import compile_spec

XYZ = ["vx", "vy", "vz"]
UNIFORM = varied(TRANSPORT, definitions={"sigma": 3})
AIR = gas(XYZ, "maxwellian(1.6*(1 + 0.1*sin(2*pi*x)), 0, 300*208)")
DRIFTING = gas(XYZ, "maxwellian(1 + 0.1*sin(2*pi*x), [3, 0.5, 0], 1)")
FORWARD = varied(UNIFORM, equation="eps*dt(f) + v*dx(f) = (average((1 + 0.9*v*v')*f') - f)/eps")
ISOTHERMAL = varied(gas(["v"]), equation="dt(f) + v*dx(f) = 2*(maxwellian(rho, u, 1) - f)/Kn")
DENSE = varied(gas(["v"], "maxwellian(2.5e25, 0, 1 + 0.1*sin(2*pi*x))"), parameters={"Kn": 1})
THIN = varied(gas(["v"], "maxwellian(0.01, 0, 1)"), equation="dt(f) + v*dx(f) = rho*(maxwellian(rho, u, T) - f)/Kn")
RIEMANN = varied(BGK, initial={"f": "maxwellian(1 - 0.4*(1 + tanh(100*x)), 0, 1)"}, boundary={"x": "neumann"})
FAMILY = varied(UNIFORM, parameters={"eps": {"range": [1e-6, 1], "scale": "log"}})
UNSCALED = varied(DOUGHERTY, scaling=None)
PUSHED = varied(UNSCALED, equation="dt(f) + v*dx(f) + sin(2*pi*x)*dv(f) = dv((v - u)*f + T*dv(f))/Kn")
PLASMA = varied(
    VLASOV_POISSON,
    definitions={"u": "integral(v*f)/rho", "T": "integral((v - u)^2*f)/rho"},
    equation=["dt(f) + v*dx(f) + E*dv(f) = 0.1*dv((v - u)*f + T*dv(f))", "dx(E) = rho - 1"],
)
MAGNETIZED = varied(
    gas(["vx", "vy"]),
    scaling=None,
    equation="dt(f) + vx*dx(f) + vy*dvx(f) - vx*dvy(f) = (maxwellian(rho, u, T) - f)/Kn",
)
CHANNEL = {"extends": "heat_flow", "boundary": {"x": {"lower": "specular", "upper": "specular"}}}

# The number of invariants, the kind of equilibrium, the regime and the rate of relaxation.
CASES = {
    "bgk_wave": (BGK, 5, "maxwellian", "acoustic", 1),
    "bgk_box": ({"extends": "bgk_box"}, 5, "maxwellian", "acoustic", 1),
    "riemann": (RIEMANN, 5, "maxwellian", "acoustic", 1),
    "1V": (gas(["v"]), 3, "maxwellian", "acoustic", 1),
    "2V": (gas(["vx", "vy"]), 4, "maxwellian", "acoustic", 1),
    "physical units": (AIR, 5, "maxwellian", "acoustic", 1),
    "number density": (DENSE, 3, "maxwellian", "acoustic", 1),
    "drifting": (DRIFTING, 5, "maxwellian", "acoustic", 1),
    "isothermal": (ISOTHERMAL, 2, "maxwellian", "acoustic", 2),
    "no scaling": (varied(BGK, scaling=None), 5, "maxwellian", None, 100),
    "shakhov": (varied(SHAKHOV, equation="dt(f) + vx*dx(f) = (target - f)/Kn"), 5, "maxwellian", "acoustic", 2 / 3),
    "es-bgk": (ELLIPSOIDAL, 4, "maxwellian", "acoustic", 1),
    "dougherty": (DOUGHERTY, 3, "maxwellian", "acoustic", 3),
    "dougherty, no scaling": (UNSCALED, 3, "maxwellian", None, 30),
    "dougherty beside a force": (PUSHED, 3, "maxwellian", None, 30),
    "dougherty in a plasma": (PLASMA, 3, "maxwellian", None, 0.3),
    "bgk beside a magnetic force": (MAGNETIZED, 4, "maxwellian", None, 10),
    "cut-off velocities": (varied(gas(["v"]), domain={"velocity": {"v": [-6, 6]}}), 3, "maxwellian", "acoustic", 1),
    "cut-off fokker-planck": (varied(FOKKER_PLANCK, domain={"velocity": {"v": [-6, 6]}}), 1, "linear", "diffusive", 1),
    "transport": (UNIFORM, 1, "linear", "diffusive", 3),
    "inflow": (varied(INFLOW, definitions={"sigma": 1}), 1, "linear", "diffusive", 1),
    "family": (FAMILY, 1, "linear", "diffusive", 3),
    "anisotropic scattering": (FORWARD, 1, "linear", "diffusive", 0.7),
    "fokker-planck": (FOKKER_PLANCK, 1, "linear", "diffusive", 1),
    "high field": (HIGH_FIELD, 1, "maxwellian", "high_field", 1),
    "couette": (COUETTE, 1, "linear", "acoustic", 1),
}


def collision_of(structure):
    (collision,) = structure.collisions.values()
    return collision


@pytest.mark.parametrize("name", CASES)
def test_invariants_equilibrium_regime_and_rate(name):
    spec, invariants, equilibrium, regime, rate = CASES[name]
    structure = structure_of(spec)
    collision = collision_of(structure)
    assert len(collision.polynomials) == invariants
    assert ("maxwellian" if collision.profile is None else "linear") == equilibrium
    assert structure.regime == regime
    assert structure.linear == (equilibrium == "linear")
    assert collision.rate == pytest.approx(rate, rel=0.02)


@pytest.mark.parametrize("name", ["boltzmann_torus", "boltzmann_kernel"])
def test_the_boltzmann_operator_conserves_five_moments_of_the_root_maxwellian(name):
    structure = structure_of({"extends": name})
    collision = collision_of(structure)
    v1, v2, v3 = structure.model.velocity.components
    assert collision.polynomials == (1, v1, v2, v3, v1**2 + v2**2 + v3**2)
    assert collision.weight == collision.profile
    assert float(substitute(collision.profile, {v1: 1, v2: 2, v3: 0})) == pytest.approx(math.exp(-5 / 4))
    assert (structure.regime, structure.linear) == ("acoustic", True)


def test_the_high_field_equilibrium_drifts_with_the_field():
    structure = structure_of(HIGH_FIELD)
    collision = collision_of(structure)
    phi, x = structure.model.unknowns[1].symbol, structure.model.space[0].coordinate
    assert collision.mean == (-differentiate(phi, x),)
    assert collision.temperature == 1


def test_vlasov_poisson_has_no_collisions():
    structure = structure_of(VLASOV_POISSON)
    assert (structure.collisions, structure.regime, structure.linear) == ({}, None, False)
    assert [each.evolves for each in structure.balances] == [True, False]


def test_absorption_in_a_small_region_is_not_mistaken_for_conservation():
    absorbing = "eps*dt(f) + v*dx(f) = (rho - f - where(abs(x - 0.03) < 0.01, f, 0))/eps"
    assert not structure_of(varied(TRANSPORT, equation=absorbing)).collisions


def test_a_thin_scatterer_in_a_void_is_found():
    assert structure_of(varied(TRANSPORT, definitions={"sigma": "where(abs(x - 0.03) < 0.01, 1, 0)"})).collisions


def test_a_stiff_term_does_not_hide_a_nonlinear_one():
    spec = varied(TRANSPORT, parameters={"eps": 1e-8}, equation="eps*dt(f) + v*dx(f) = (rho - f)/eps - eps*rho*f")
    assert not structure_of(spec).linear


def test_a_rate_that_depends_on_the_density_keeps_the_linear_equilibrium():
    spec = varied(TRANSPORT, definitions={"sigma": "1 + rho^2"}, initial={"f": 2})
    collision = collision_of(structure_of(spec))
    assert (collision.profile, collision.rate) == (1, pytest.approx(5))


@pytest.mark.parametrize(
    "changes",
    [
        {"boundary": {"x": {"diffuse": {"T": 1}}}},
        {
            "unknowns": {"f": "kinetic", "c": "field"},
            "equation": [THIN["equation"], "dt(c) = rho"],
            "initial": {"c": 5},
        },
    ],
    ids=["a wall", "a field"],
)
def test_the_rate_is_taken_at_the_density_of_the_gas_itself(changes):
    assert collision_of(structure_of(varied(THIN, **changes))).rate == pytest.approx(0.01)


@pytest.mark.parametrize(
    "conditions",
    [
        ["average(rho, x) = 1e20"],
        ["integral(rho, x)/1e20 - 4 = 0"],
        ["at(T, x, 0) = 1", "at(integral(vy^2*f), x, 0) = 3e20", "2e20 = 2*at(rho, x, 1)"],
    ],
)
def test_without_data_the_rate_is_taken_at_the_density_that_a_condition_fixes(conditions):
    spec = {"extends": "heat_flow", "domain": {"space": {"x": [0, 4]}}, "conditions": conditions}
    assert collision_of(structure_of(spec)).rate == pytest.approx(1e20, rel=1e-3)


def test_collisions_that_take_years_are_found_in_a_problem_that_takes_years():
    spec = varied(gas(["v"]), domain={"time": {"t": [0, 1e9]}}, parameters={"Kn": 1e8}, scaling=None)
    assert collision_of(structure_of(spec)).rate == pytest.approx(1e-8, rel=0.02)


def test_a_steady_equation_in_a_moving_frame_may_be_written_either_way_round():
    sides = ["(v + 1)*dx(g)", "(u*G - g)/k"]
    one, other = (structure_of(varied(COUETTE, equation=" = ".join(each))) for each in (sides, sides[::-1]))
    assert collision_of(one) == collision_of(other)


@pytest.mark.parametrize(
    "spec",
    [
        varied(TRANSPORT, initial={"f": "exp(-100*v^2)"}),
        varied(gas(["v"]), domain={"velocity": {"v": [-3, 3]}}),
        varied(VLASOV_POISSON, domain={"velocity": {"v": [-6, 6]}}, initial={"f": "maxwellian(1, 0, 1) + 0.01"}),
    ],
    ids=["scattering fills it", "a tail reaches its edge", "the data fill it"],
)
def test_a_velocity_box_that_matters_is_kept(spec):
    assert structure_of(spec).model.velocity.measure.is_finite


def test_equations_find_their_unknowns_in_any_order():
    structure = structure_of(varied(VLASOV_POISSON, equation=VLASOV_POISSON["equation"][::-1]))
    assert [each.residual for each in structure.balances] == [
        each.residual for each in structure_of(VLASOV_POISSON).balances
    ]


def channel(condition):
    return varied(CHANNEL, conditions=["average(rho, x) = 1", condition])


def walled(condition):
    return varied(gas(XYZ), boundary={"x": condition})


@pytest.mark.parametrize(
    ("spec", "even", "isotropic"),
    [
        (BGK, "vy vz", "vy vz"),
        (SHAKHOV, "vy vz", "vy vz"),
        (AIR, "vy vz", "vy vz"),
        ({"extends": "bgk_box"}, "", ""),
        (BOLTZMANN, "v3", ""),
        (varied(BOLTZMANN, parameters={"eps": 1e-14}), "v3", ""),
        (varied(BGK, parameters={"Kn": 1e-14}), "vy vz", "vy vz"),
        (DRIFTING, "vz", ""),
        (gas(["vx", "vy"]), "vy", ""),
        (gas(XYZ, "maxwellian(1, [0, 0.1*sin(2*pi*x), 0], 1)"), "vz", ""),
        (gas(XYZ, "maxwellian(1, 0, 1)*(1 + 0.1*vy^2)"), "vy vz", ""),
        (gas(XYZ, "maxwellian(1, 0, 1)*(1 + 0.1*vy^2*vz^2)"), "vy vz", ""),
        (gas(XYZ, "maxwellian(1, 0, 1)*(1 + 0.1*vy*vz)"), "", ""),
        (gas(XYZ, "maxwellian(1, [0, where(abs(x - 0.03) < 0.02, 0.2, 0), 0], 1)"), "vz", ""),
        (gas(XYZ, "maxwellian(1, 0, 1)*(1 + 0.1*vy*exp(-((x - 0.03)/0.01)^2))"), "vz", ""),
        (varied(BGK, equation="dt(f) + vx*dx(f) + dvy(f) = (maxwellian(rho, u, T) - f)/Kn"), "vz", ""),
        (TRANSPORT, "", ""),
        (channel("average(T, x) = 1"), "vy vz", "vy vz"),
        (channel("average(u[1], x) = 0.1"), "vz", ""),
        (channel("integral(vz*f, x, vx, vy, vz) = 0.1"), "vy", ""),
        (channel("at(u[1], x, 0) - at(u[1], x, 1) = 0.1"), "vz", ""),
        (channel("average(where(abs(x - 0.03) < 0.01, u[1], T), x) = 1"), "vz", ""),
        (channel("average(integral(vy^2*f), x) = 1"), "vy vz", ""),
        (channel("average(integral(vy*dvy(f) + vz*dvz(f)), x) = -2"), "vy vz", "vy vz"),
        (walled({"diffuse": {"T": 2}}), "vy vz", "vy vz"),
        (walled({"diffuse": {"u": "[0, where(t > 0.099, 0.1, 0), 0]"}}), "vz", ""),
        (walled({"diffuse": {"u": "[0, where(x >= 1, 0.1, 0), 0]"}}), "vz", ""),
        (walled({"inflow": "maxwellian(1, 0, 1)*(1 + 0.1*tanh(vz))"}), "vy", ""),
        (varied(BGK, equation="dt(f) + vx*dx(f) = (maxwellian(rho, u, T) - f)/Kn + 1e-6*vy*exp(-norm(v)^2)"), "vz", ""),
        (varied(BGK, parameters={"w": {"range": [0, 1]}}, initial={"f": "maxwellian(1, [0, w, 0], 1)"}), "vz", ""),
    ],
)
def test_symmetries(spec, even, isotropic):
    symmetry = structure_of(spec).symmetry
    assert [v.label for v in symmetry.even] == even.split()
    assert [v.label for v in symmetry.isotropic] == isotropic.split()


@pytest.mark.parametrize(
    ("output", "truth"),
    [("vy*f", 2), ("vy^2*f", 4), ("average(vz*f, x)", 0.5), ("at(at(at(vy*f, vx, 0), vy, 2), vz, 0.5)", 2)],
)
def test_an_output_that_is_a_function_of_velocity_may_lack_the_symmetry_of_the_solution(output, truth):
    spec = varied(gas(XYZ, "maxwellian(1, 0, 1)"), definitions={"shown": output}, outputs=["shown"])
    found = apnn.solve(small(spec), steps=1).evaluate(t=[0, 0], x=0.5, vx=0, vy=2, vz=0.5)["shown"]
    assert found == pytest.approx(truth * math.exp(-4.25 / 2) / (2 * math.pi) ** 1.5, rel=1e-6)


def test_readings_may_break_a_symmetry_that_the_first_guess_has(tmp_path):
    (tmp_path / "readings.csv").write_text("t,x,drift\n0.05,0,0.1\n0.05,0.2,0.1\n")
    spec = tmp_path / "drift.yaml"
    changes = {"parameters": {"w": {"guess": 0}}, "definitions": {"drift": "u[1]"}, "outputs": ["drift"]}
    changes |= {"initial": {"f": "maxwellian(1, [0, w, 0], 1)"}, "observations": {"file": "readings.csv"}}
    spec.write_text(json.dumps(BGK | changes))
    assert [v.label for v in structure_of(spec).symmetry.even] == ["vz"]


def test_the_spread_of_the_data_in_velocity():
    structure = structure_of(BGK)
    for spread in structure.spreads.values():
        assert spread.means == (0, 0)
        assert spread.variances == pytest.approx((0.5, 1.5), abs=1e-3)


def test_the_waves_in_the_data():
    structure = structure_of(varied(UNIFORM, initial={"f": "2 + cos(2*pi*x) + 0.25*sin(6*pi*x)"}))
    (spectrum,) = structure.spectra.values()
    assert spectrum[1:5] == pytest.approx([1, 0, 0.25, 0], abs=1e-9)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (varied(BGK, equation="dt(f) + vx*dx(f) = (f - maxwellian(rho, u, T))/Kn"), "away from equilibrium"),
        (varied(TRANSPORT, equation="eps*dt(f) + v*dx(f) = (f - rho)/eps"), "away from equilibrium"),
        (varied(FOKKER_PLANCK, equation="dt(f) + v*dx(f) + dv(v*f + dv(f))/eps = 0"), "away from equilibrium"),
        (varied(BOLTZMANN, equation="dt(h) + v1*dx(h) = -linearized_boltzmann(h, B)/eps"), "away from equilibrium"),
        (varied(TRANSPORT, scaling={"regime": "acoustic"}), "diffusive scaling, not the acoustic"),
        (varied(BGK, scaling={"regime": "diffusive"}), "acoustic scaling, not the diffusive"),
        (varied(HIGH_FIELD, scaling={"regime": "acoustic"}), "high_field scaling"),
        (varied(TRANSPORT, equation="dt(f) + v*dx(f) = eps*(rho - f)"), "no term grows"),
        (varied(TRANSPORT, equation="dt(f)^2 + v*dx(f) = (rho - f)/eps"), "not linear in its time derivative"),
        (varied(VLASOV_POISSON, loss={"type": "apnn"}), "needs a collision term"),
        (gas(["v"], "maxwellian(1, 0, 0.5 + sin(2*pi*x))"), "temperature"),
        (gas(["v"], "maxwellian(0.99 + sin(2*pi*x), 0, 1)"), "density"),
        (varied(TRANSPORT, initial={"f": "sqrt(x - 0.05)"}), "no finite value"),
        (varied(TRANSPORT, loss={"terms": {"mirco": 2}}), "no term 'mirco'"),
    ],
)
def test_refusals(spec, cause):
    with pytest.raises(SpecError, match=cause):
        compile_spec(spec)
