"""Work that is done axis by axis, against the same on the whole grid of velocities."""

import pytest
import torch
from problems import built

from apnn.compiler.emission import lower
from apnn.compiler.pipeline import compile_spec
from apnn.runtime.equations import bind
from apnn.runtime.state import State


@pytest.mark.parametrize("settings", [[], ["initial.f=maxwellian(1, [0, 0.2*sin(2*pi*x), 0], 1)"], ["Kn=1e-12"]])
def test_an_anisotropic_gaussian_is_projected_without_the_whole_grid(settings, monkeypatch):
    source = compile_spec("es_bgk_3v", settings).source
    monkeypatch.setattr(lower, "as_products", lambda *_: None)
    quick, plain = bind(source), bind(compile_spec("es_bgk_3v", settings).source)
    assert "space.project(" not in source[source.index("def interior") : source.index("def initial")]
    generator = torch.Generator().manual_seed(0)
    field = 1 + 0.1 * torch.rand(4, 1, 1, generator=generator, dtype=torch.float64)
    remainder = quick.projections["f"].micro(torch.randn(4, 1, quick.space.size, generator=generator).double())
    state = State({}, lambda key: remainder if key[0] == "g" else field)
    torch.testing.assert_close(quick.interior(state), plain.interior(state), rtol=0, atol=1e-11)


def test_an_operator_on_two_axes_is_applied_to_one_after_the_other():
    space = built({"extends": "kuramoto"})[1].space
    theta, omega = space.grid
    operator = space.operator(lambda psi: omega * torch.cos(theta) * psi("theta"))
    found = space.values(operator(space.project(torch.sin(2 * theta) * omega)))
    assert max(map(len, operator.buffers())) < space.size
    torch.testing.assert_close(found, 2 * omega**2 * torch.cos(theta) * torch.cos(2 * theta))
