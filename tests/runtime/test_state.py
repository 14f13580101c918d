import math

import pytest
import torch
from formulas import distance, points, size

from apnn.runtime.equations import Interpolant, gamma
from apnn.runtime.state import Quadrature, State


def test_a_formula_gives_its_derivatives_in_any_order():
    at = points()
    t, x = at.values()
    state = State.of(lambda at: {"f": torch.sin(at["x"]) * at["t"] ** 2, "constant": 2.0}, at)
    assert distance(state("f", "x", "t", "x"), -2 * t * torch.sin(x)) < 1e-14
    assert (size(state("constant")), size(state("constant", "x"))) == (2, 0)


def test_the_derivatives_of_a_module_carry_gradients_to_its_weights():
    layer = torch.nn.Linear(1, 1, dtype=torch.float64)
    State.of(lambda at: {"f": layer(at["x"])}, points(5))("f", "x").sum().backward()
    assert layer.weight.grad.item() == 5


def test_an_extended_state_keeps_the_rest():
    state = State({}, {("f",): 1, ("f", "t", "x"): 2}).extended({("f",): 3})
    assert (state("f"), state("f", "x", "t")) == (3, 2)


def test_a_quadrature_weighs_points_and_modes():
    rule = Quadrature((), torch.tensor([2.0, 3.0])[:, None, None], torch.tensor([[0.5, 0.5]]))
    assert rule.weigh(torch.tensor([[1.0, 3.0], [5.0, 7.0]])[:, :, None]).flatten().tolist() == [4, 18]


def test_a_table_is_linear_inside_and_constant_outside():
    table = Interpolant([0, 1, 3], [0, 2, 1])
    at = torch.tensor([-1, 0.5, 2, 4], dtype=torch.float64)
    assert [table(at, order).tolist() for order in range(3)] == [[0, 1, 1.5, 1], [0, 2, -0.5, 0], [0] * 4]
    assert table(0.25) == 0.5


def test_the_gamma_function_has_its_sign():
    at = [-2.5, -1.5, -0.5, 0.5, 4.0]
    assert gamma(torch.tensor(at, dtype=torch.float64)).tolist() == pytest.approx(list(map(math.gamma, at)))
