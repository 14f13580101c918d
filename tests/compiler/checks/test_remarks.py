"""Warnings and notes: the spec runs, and the user is told the figure that matters."""

import math

import numpy as np
import pytest
from problems import BGK, BOLTZMANN, TRANSPORT, VLASOV_POISSON, gas, varied

from apnn.compiler.checks.kernels import assumptions
from apnn.compiler.pipeline import compile_spec
from apnn.runtime import chaos

DIFFUSIVE = varied(
    BOLTZMANN, scaling={"regime": "diffusive"}, equation="eps*dt(h) + v1*dx(h) = linearized_boltzmann(h, B)/eps"
)


def remarks(spec, severity):
    return " ".join(each.cause for each in compile_spec(spec).diagnostics if each.severity == severity)


def theorem(kernel="relative_speed*(1 + 0.08*z)", q=3, **variable):
    spec = varied(BOLTZMANN, definitions={"B": kernel}, loss={"norm": "H1", "mode_exponent": q})
    compiled = compile_spec(varied(spec, uncertainty={"variables": {"z": variable}}) if variable else spec)
    return compiled, {each.name: each for each in assumptions(compiled.system)}


def test_a_kernel_within_the_assumptions():
    compiled, found = theorem()
    assert len(found) == 5
    assert all(each.holds for each in found.values())
    assert "= 0.2 at q = 3" in found["(15) with D > 0"].figure  # 1 − (8 + 2) × 0.08
    assert "meets the assumptions" in compiled.diagnostics[0].cause


@pytest.mark.parametrize(
    ("changes", "name", "figure"),
    [
        ({"kernel": "relative_speed^2"}, "(13)", "γ = 2"),
        ({"kernel": "1 + relative_speed"}, "(13)", "not a power"),
        ({"kernel": "1 + sqrt(1 - cos_theta^2)"}, "(13)", "unbounded"),
        ({"kernel": "1 + 0.01*z^2"}, "(14)", "departs from a linear"),
        ({"kernel": "1 + 0.1*z"}, "(15) with D > 0", "at q = 3"),
        ({"q": 4}, "(15) with D > 0", "= -0.44"),
        ({"q": 2.5}, "q > p + 2", "p = 0.5"),
    ],
)
def test_just_the_broken_assumption_fails(changes, name, figure):
    _, found = theorem(**changes)
    assert [each.name for each in found.values() if not each.holds] == [name]
    assert figure in found[name].figure


@pytest.mark.parametrize(("alpha", "beta"), [(1, 1), (2, 3), (0.5, 0.5)])
def test_p_is_the_growth_of_the_chaos_polynomials(alpha, beta):
    compiled, found = theorem(distribution="beta", alpha=alpha, beta=beta, range=[-1, 1])
    peaks = np.abs(chaos.polynomials(compiled.model.random_variables[0], 401, [-1, 1])).max(axis=0)
    assert float(found["q > p + 2"].figure.split()[-1]) == pytest.approx(math.log2(peaks[400] / peaks[200]), abs=0.05)


@pytest.mark.parametrize(
    ("velocities", "weight", "admissible"),
    [
        (["v"], "1 + abs(v)^2.6", True),
        (["v"], "1 + abs(v)^2.5", False),
        (["vx", "vy"], "1 + norm(v)^3", False),
        (["vx", "vy", "vz"], "1 + 0.001*norm(v)^3.6", True),
        (["vx", "vy", "vz"], "1 + norm(v)^3.5", False),
        (["vx", "vy", "vz"], "1 + vx^8", False),
        (["vx", "vy", "vz"], "exp(norm(v)^2/8)", True),
    ],
)
def test_a_weight_is_admissible_above_half_of_d_plus_four(velocities, weight, admissible):
    spec = varied(gas(velocities), loss={"type": "weighted_l2", "weight": weight})
    assert ("is admissible" in remarks(spec, "note")) == admissible
    assert ("not admissible" in remarks(spec, "warning")) != admissible


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (varied(BGK, loss={"type": "l2"}), "unbounded velocity domain"),
        (varied(DIFFUSIVE, initial={"h": "sin(x)*v1*M"}), "frequency 1/ε"),
        (varied(DIFFUSIVE, initial={"h": "sin(x)*M"}), "Boussinesq"),
        (varied(TRANSPORT, definitions={"sigma": "1 + x"}), "differs between its two ends, by 0.5"),
        (varied(VLASOV_POISSON, initial={"f": "maxwellian(1, 0, 1)*(1 + v)"}), "never negative"),
    ],
)
def test_warnings(spec, words):
    assert words in remarks(spec, "warning")


@pytest.mark.parametrize(
    "spec",
    [
        BGK,
        varied(TRANSPORT, loss={"type": "l2"}, initial={"f": "sin(2*pi*x)"}),
        varied(DIFFUSIVE, initial={"h": "(sin(x)*v2 + cos(x)*(norm(v)^2 - 5))*M"}),
    ],
)
def test_sound_specs_draw_no_warning(spec):
    assert remarks(spec, "warning") == ""
