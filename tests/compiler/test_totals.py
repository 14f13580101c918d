"""Conserved integrals over space in an equation take their initial values."""

import numpy as np
import pytest
from scipy.special import i0

from apnn.compiler.analysis.numeric import Evaluator
from apnn.compiler.analysis.probe import constants
from apnn.compiler.errors import SpecError
from apnn.compiler.pipeline import compile_spec

VLASOV = "dt(f) + v*dx(f) + E*dv(f) = 0"
NEUTRAL = f"equation=['{VLASOV}', 'dx(E) = rho - average(rho, x)']"
WALLS = "boundary.x={f: specular, phi: neumann}"


def test_a_neutralising_background_gives_the_module_of_its_number():
    compiled = compile_spec("landau_damping", [NEUTRAL])
    assert compiled.source == compile_spec("landau_damping").source
    assert r"\mathrm{d}x = 4\, \pi" in compiled.markdown


@pytest.mark.parametrize(
    ("density", "settings", "mean"),
    [
        ("exp(a*cos(x/2))", ["parameters.a=0.3"], lambda a: i0(a)),
        ("a + cos(x)^2", ["parameters.a={range: [1, 2]}"], lambda a: a + 0.5),
        ("exp(a*cos(x/2))", ["parameters.a={range: [1, 2]}"], lambda a: i0(a)),
        ("where(x < 1, a, 1)", ["parameters.a=2", WALLS], lambda a: 1 + (a - 1) / (4 * np.pi)),
    ],
)
def test_the_total_is_that_of_the_initial_data(density, settings, mean):
    model = compile_spec("landau_damping", [NEUTRAL, f"initial.f=maxwellian({density}, 0, 1)", *settings]).model
    (total,), a = model.totals, model.parameters["a"]
    found = Evaluator(constants(model) | {a.symbol: a.value})(total.value).item()
    assert found == pytest.approx(4 * np.pi * mean(a.value), rel=1e-6)


def test_collisions_keep_the_energy_and_a_diffuse_wall_does_not():
    heated = "equation=dt(f) + vx*dx(f) = average(integral(norm(v)^2*f), x)*(maxwellian(rho, u, T) - f)/Kn"
    assert compile_spec("bgk_wave", [heated]).model.totals
    with pytest.raises(SpecError, match="through the boundary"):
        compile_spec("bgk_wave", [heated, "boundary.x={diffuse: {T: 1}}"])


def test_a_relaxation_keeps_the_mean_that_it_leads_to_and_no_other():
    relaxing = "equation=eps*dt(f) + v*dx(f) = (rho - f)/eps + eps*({}*average(rho, x) - f)"
    assert compile_spec("transport_periodic", [relaxing.format(1)]).model.totals
    with pytest.raises(SpecError, match="do not cancel"):
        compile_spec("transport_periodic", [relaxing.format(0.99)])
