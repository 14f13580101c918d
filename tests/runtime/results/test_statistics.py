import numpy as np
import pytest
import torch
from problems import varied
from scipy import stats
from solutions import DIFFUSION, known

import apnn

UNIFORM = {"distribution": "uniform", "range": [-1, 1]}
METHODS = {"galerkin": {"modes": 4}, "collocation": {"modes": 4}, "sampling": {}}


def uncertain(method, variables, **changes):
    """Every variable enters the problem, through the initial data."""
    names = [f"{name}[0]" if "size" in each else name for name, each in variables.items()]
    initial = {"f": f"1 + 0.5*cos(2*pi*x) + 0.01*({' + '.join(names)})"}
    uncertainty = {"variables": variables, "method": method, **METHODS[method]}
    return varied(varied(DIFFUSION, uncertainty=uncertainty, initial=initial), **changes)


@pytest.mark.parametrize(("method", "error"), [("galerkin", 1e-12), ("collocation", 1e-12), ("sampling", 5e-3)])
def test_moments_and_sobol_indices_of_a_polynomial(method, error):
    # The variances of a, 2b and 3ab are 1/3, 4/3 and 1.
    spec = uncertain(method, {"a": UNIFORM, "b": UNIFORM})
    solution = known(spec, lambda t, x, a, b: {"rho": 5 + x * (a + 2 * b + 3 * a * b)})
    values = solution.evaluate(t=0.1, x=[0, 0.5], sobol=True)
    expected = {"mean": 5, "std": 0.5 * (8 / 3) ** 0.5, "sobol_a": 1 / 8, "sobol_b": 4 / 8}
    expected |= {"sobol_total_a": 4 / 8, "sobol_total_b": 7 / 8}
    assert {name: each[1] for name, each in values.items()} == pytest.approx(
        {f"rho_{name}": value for name, value in expected.items()}, abs=error
    )
    assert [each[0] for each in values.values()] == [5, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("method", ["galerkin", "sampling"])
@pytest.mark.parametrize(
    ("variable", "law"),
    [
        ({"distribution": "normal", "mean": 1, "std": 0.5}, stats.norm(1, 0.5)),
        ({"distribution": "gamma", "shape": 3, "scale": 0.5}, stats.gamma(3, scale=0.5)),
        ({"distribution": "beta", "alpha": 2, "beta": 5, "range": [1, 3]}, stats.beta(2, 5, 1, 2)),
    ],
    ids=["normal", "gamma", "beta"],
)
def test_quantiles_follow_the_distribution(method, variable, law):
    solution = known(uncertain(method, {"z": variable}), lambda t, x, z: {"rho": z**3 + 0 * x})
    values = solution.evaluate(t=0, x=0, quantiles=[0.25, 0.9])
    assert [values["rho_q0.25"], values["rho_q0.9"]] == pytest.approx(law.ppf([0.25, 0.9]) ** 3, rel=2e-3)


def test_a_nonlinear_output_gets_enough_nodes():
    spec = uncertain("galerkin", {"z": UNIFORM}, definitions={"square": "rho^2"}, outputs=["square"])
    values = known(spec, lambda t, x, z: {"rho": z**3}).evaluate(t=0, x=0)
    assert values == pytest.approx({"square_mean": 1 / 7, "square_std": (1 / 13 - 1 / 49) ** 0.5}, abs=1e-13)


def test_twenty_sampled_variables_give_the_spread_to_3e_4():
    rates = 0.1 / np.arange(1, 21)
    solution = known(
        uncertain("sampling", {"z": UNIFORM | {"size": 20}}),
        lambda t, x, **z: {"rho": torch.exp(sum(rate * z[f"z_{i}"] for i, rate in enumerate(rates)))},
    )
    mean, square = (np.prod(np.sinh(n * rates) / (n * rates)) for n in (1, 2))
    assert solution.evaluate(t=0, x=0) == pytest.approx({"rho_mean": mean, "rho_std": (square - mean**2) ** 0.5}, 3e-4)


def test_values_of_the_variables_give_the_solution_there():
    solution = known(uncertain("galerkin", {"a": UNIFORM, "b": UNIFORM}), lambda t, x, a, b: {"rho": a + 2 * b})
    np.testing.assert_allclose(solution.evaluate(t=0, x=0, a=[0, 0.5], b=0.25)["rho"], [0.5, 1])
    for arguments, message in [
        ({"a": 0}, "b not given"),
        ({"a": 2, "b": 0}, "a = 2 is outside"),
        ({"a": 0, "b": 0, "sobol": True}, "the points fix them"),
        ({"quantiles": [95]}, "between 0 and 1"),
        ({"samples": 0}, "number of samples"),
    ]:
        with pytest.raises(apnn.InputError, match=message):
            solution.evaluate(t=0, x=0, **arguments)


def test_a_classical_solution_on_gauss_nodes_has_quantiles_and_indices():
    values = apnn.reference(uncertain("sampling", {"z": UNIFORM})).evaluate(t=0.1, x=0.25, quantiles=[0.9], sobol=True)
    expected = {"mean": 1, "std": 0.01 / 3**0.5, "q0.9": 1.008, "sobol_z": 1, "sobol_total_z": 1}
    assert values == pytest.approx({f"rho_{name}": value for name, value in expected.items()}, abs=1e-5)


def test_a_solution_known_at_samples_is_asked_there_only():
    nodes = {"a": torch.tensor([-0.5, 0.0, 1.0]).double(), "b": torch.tensor([0.1, 0.2, 0.3]).double()}

    def fields(t, x, a, b):
        assert torch.isin(a, nodes["a"]).all()
        return {"rho": 2 + a}

    solution = known(uncertain("sampling", {"a": UNIFORM, "b": UNIFORM}, exact={"rho": "2 + a"}), fields)
    weights = torch.tensor([0.5, 0.25, 0.25]).double()
    solution.approximation.random_rule = lambda: ({name: z[None, :, None] for name, z in nodes.items()}, weights)
    assert solution.evaluate(t=0, x=0) == pytest.approx({"rho_mean": 2, "rho_std": 0.375**0.5})
    solution.measure_exact_errors()
    assert solution.record.exact_errors == {"rho": 0}
    with pytest.raises(apnn.InputError, match="own samples only"):
        solution.evaluate(t=0, x=0, sobol=True)
