from functools import reduce

import pytest
import torch
from formulas import distance, points, slope

from apnn.runtime.network import jets

INDICES = jets.closure([("t", "x", "y"), ("x", "x", "x"), ("t", "t", "x"), ("y", "y", "y", "y")])
WEIGHT = torch.tensor([[0.5, -1.0, 0.3], [0.2, 0.7, -0.4], [0.1, 0.0, -0.2]], dtype=torch.float64)


def formula(at):
    t, x, y = at.values()
    return {"a": torch.cat([torch.sin(t * x + y), x**2 * y + t], dim=-1), "b": torch.cos(x) * t}


def test_the_closure_holds_every_lower_derivative():
    assert jets.closure([("t", "x", "x")]) == ((), ("t",), ("x",), ("t", "x"), ("x", "x"), ("t", "x", "x"))


@pytest.mark.parametrize(
    ("on_jets", "on_values"),
    [
        (lambda a, b: jets.tanh(a, INDICES), lambda a, b: a.tanh()),
        (lambda a, b: jets.exp(b, INDICES), lambda a, b: b.exp()),
        (lambda a, b: jets.product(a, b, INDICES), lambda a, b: a * b),
        (lambda a, b: jets.affine(a, WEIGHT), lambda a, b: a @ WEIGHT[:-1] + WEIGHT[-1]),
    ],
    ids=["tanh", "exp", "product", "affine"],
)
def test_forward_derivatives_agree_with_autograd(on_jets, on_values):
    at = points(t=(0, 1), x=(0, 1), y=(0, 1))
    jet = on_jets(**jets.of_formula(formula, at, INDICES))
    at = {name: values.requires_grad_() for name, values in at.items()}
    value = on_values(**formula(at))
    truth = torch.stack([reduce(slope, (at[name] for name in index), value) for index in INDICES])
    assert distance(jets.stacked(jet, INDICES), truth) < 1e-13
