import numpy as np
import pytest
import torch
from solutions import DIFFUSION, QUICK

import apnn


def test_settings_come_as_a_mapping_or_as_text_and_add_up():
    problem = apnn.compile("transport_periodic", set={"eps": np.float64(1e-5), "sigma": "max(1, 2*x)"})
    assert problem.source == apnn.compile("transport_periodic", set=["eps=1e-5", "sigma=max(1, 2*x)"]).source
    assert problem.compiled.layout.parameters == {"eps": 1e-5}
    assert isinstance(problem.equations(), torch.nn.Module)
    assert apnn.compile(problem) is problem
    assert apnn.compile(problem, set="eps=0.5").compiled.document["definitions"]["sigma"] == "max(1, 2*x)"


def test_the_seed_decides_the_result_and_nothing_is_saved_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    problem, reports = apnn.compile(DIFFUSION | QUICK), []
    first, again, other = (
        apnn.solve(problem, steps=3, seed=seed, callback=reports.append).evaluate(t=0.1, x=0.3) for seed in (1, 1, 2)
    )
    assert first == again != other
    assert reports[-1].step == 3
    assert not list(tmp_path.iterdir())


def test_a_trained_network_is_differentiable():
    solution = apnn.solve(DIFFUSION | QUICK, steps=3)
    t, x = (torch.tensor(values, dtype=torch.float64, requires_grad=True) for values in ([0.05], [0.2, 0.7]))
    assert torch.autograd.gradcheck(lambda t, x: solution.evaluate(t=t, x=x)["rho"], (t, x))
    with pytest.raises(apnn.InputError, match="classical solution"):
        apnn.reference(DIFFUSION).evaluate(t=t, x=x)


@pytest.mark.parametrize("body", ["mlp", "separable"])
def test_slopes_along_a_ranged_parameter_match_finite_differences(body):
    ranged = {"parameters.eps": {"range": [0.1, 1], "scale": "log"}, "network.type": body}
    solution = apnn.solve(DIFFUSION | QUICK, set=ranged, steps=3).with_outputs(flux="integral(v*f)")
    x, eps = (torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in ([[0.2], [0.7]], [0.3, 0.8]))

    def outputs(x, eps):
        return tuple(solution.evaluate(t=0.05, x=x, eps=eps, v=0.5).values())

    assert all(
        torch.autograd.grad(each.sum(), eps, retain_graph=True)[0].abs().min() > 1e-8 for each in outputs(x, eps)
    )
    assert torch.autograd.gradcheck(outputs, (x, eps), atol=1e-9)
