import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from counter_examples import counter_example
from error_energy import Modes, energy
from scipy.stats import ncx2

import apnn
from apnn.runtime.velocity.space import VelocitySpace


def at_rest(initial, degree):
    """The classical solution of a problem in which h keeps its initial value, in the Boltzmann operator's basis."""
    axis = {"basis": "hermite", "size": degree + 1, "center": 0, "temperature": 2, "damping": 0.5}
    spec = {
        "domain": {"time": {"t": [0, 1]}, "space": {"x": ["-pi", "pi"]}, "velocity": {"v": "real"}},
        "unknowns": {"h": "kinetic"},
        "definitions": {"M": "sqrt(maxwellian(1, 0, 1))"},
        "equation": "dt(h) = 0",
        "uncertainty": {"variables": {"z": {"distribution": "uniform", "range": [-1, 1]}}, "method": "galerkin"},
        "initial": {"h": initial},
        "boundary": {"x": "periodic"},
        "discretization": {"axes": {"v": axis}},
        "outputs": ["h"],
    }
    return Modes.of(apnn.reference(spec, tolerance=1e-2))


def test_error_energy_matches_its_closed_form():
    truth = at_rest("(cos(x) + sin(2*x) + z*v*sin(x))*M", degree=6)
    errors = truth.minus(at_rest("cos(x)*M", degree=4)).squared_norms()
    # The error is sin(2x) M in mode 1 and sin(x) v M/√3 in mode 2, with ‖M′‖² = 1/4 and ‖(v M)′‖² = 3/4.
    first, second = math.pi * (1 + 4 + 1 / 4), math.pi / 3 * (1 + 1 + 3 / 4)
    torch.testing.assert_close(errors["L2"][-1, :3], torch.tensor([math.pi, math.pi / 3, 0], dtype=torch.float64))
    np.testing.assert_allclose(energy(errors["H1"], modes=2, exponent=3), first + 2**6 * second, rtol=1e-6)
    np.testing.assert_allclose(energy(errors["H1"], modes=1, exponent=3), first, rtol=1e-6)
    constant = VelocitySpace(replace(truth.space.discretization, degree=0))
    np.testing.assert_allclose(energy(truth.beyond(constant).squared_norms()["H1"], 2, 0), second, rtol=1e-6)


@pytest.mark.parametrize("place", ["in_data", "as_source"])
def test_counter_example_matches_its_closed_form(tmp_path, place):
    eps = 0.03
    found = counter_example(tmp_path, place, eps, alpha=0.1, betas=[2])
    # The square of each bump is a Gaussian of variance 1/2, under which 2|v|² is a non-central χ².
    plain = eps**2 / 2 * (4 * math.pi) ** -1.5
    weighted = plain * ncx2(3, 2 / eps).expect(lambda doubled: (1 + 0.1 * doubled / 2) ** 2)
    assert found["plain"] == pytest.approx(plain, rel=1e-3)
    assert found["weighted"] == pytest.approx([weighted], rel=1e-3)
    assert found["errors"] == pytest.approx({"rho": eps, "T": 1 / (3 * (1 + eps))}, rel=1e-6)
