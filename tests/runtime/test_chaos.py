from math import comb, inf
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from apnn.runtime.chaos import ChaosBasis, gauss_rule, inverse_cdf, polynomials, recurrence


def variable(distribution, shape, support):
    return SimpleNamespace(distribution=distribution, shape=shape, range=support)


UNIFORM = variable("uniform", (), (-1.0, 3.0))
NORMAL = variable("normal", (1.5, 0.4), (-inf, inf))
GAMMA = variable("gamma", (2.5, 0.7), (0.0, inf))
LAWS = {
    "uniform": (UNIFORM, stats.uniform(-1, 4)),
    "beta": (variable("beta", (2.0, 5.0), (1.0, 3.0)), stats.beta(2, 5, 1, 2)),
    "beta, sum 1": (variable("beta", (0.3, 0.7), (0.0, 1.0)), stats.beta(0.3, 0.7)),
    "beta, sum 2": (variable("beta", (0.5, 1.5), (0.0, 1.0)), stats.beta(0.5, 1.5)),
    "normal": (NORMAL, stats.norm(1.5, 0.4)),
    "gamma": (GAMMA, stats.gamma(2.5, scale=0.7)),
    "gamma, singular": (variable("gamma", (0.4, 2.0), (0.0, inf)), stats.gamma(0.4, scale=2)),
}


@pytest.mark.parametrize(("random", "law"), LAWS.values(), ids=LAWS)
class TestOneVariable:
    @pytest.mark.parametrize("count", [1, 2, 4])
    def test_gauss_rule_gives_the_moments(self, random, law, count):
        nodes, weights = gauss_rule(random, count)
        powers = range(2 * count)
        assert_allclose([weights @ nodes**k for k in powers], [law.moment(k) for k in powers], rtol=1e-8)

    def test_polynomials_are_orthonormal(self, random, law):
        nodes, weights = gauss_rule(random, 40)
        values = polynomials(random, 30, nodes)
        assert_allclose(values.T * weights @ values, np.eye(30), atol=1e-11)
        assert_allclose(values[:, 1], (nodes - law.mean()) / law.std())
        assert (values[-1] > 0).all()

    def test_recurrence_is_multiplication_by_the_variable(self, random, law):
        basis = ChaosBasis([random], modes=5, nodes=6, tensor=False)
        a, b = recurrence(random, 5)
        expected = np.diag(a) + np.diag(b[1:], 1) + np.diag(b[1:], -1)
        assert_allclose(basis.synthesis * basis.nodes[:, 0] @ basis.analysis, expected, atol=1e-12)

    def test_quantiles(self, random, law):
        u = np.array([[0.01, 0.3], [0.5, 0.999]])
        assert_allclose(law.cdf(inverse_cdf(random, u)), u)


@pytest.mark.parametrize(("tensor", "size"), [(False, comb(6, 3)), (True, 4**3)])
def test_basis_is_orthonormal_and_sorted(tensor, size):
    basis = ChaosBasis([UNIFORM, NORMAL, GAMMA], modes=4, nodes=4, tensor=tensor)
    assert len(np.unique(basis.degrees, axis=0)) == size
    assert basis.degrees[:4].tolist() == [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]
    assert (np.diff(basis.degrees.sum(axis=1)) >= 0).all()
    assert_allclose(basis.synthesis @ basis.analysis, np.eye(size), atol=1e-12)


def test_coefficients_give_the_mean_the_variance_and_the_values():
    basis = ChaosBasis([UNIFORM, NORMAL], modes=3, nodes=5, tensor=False)
    coefficients = basis.nodes.prod(axis=1) @ basis.analysis
    assert_allclose([coefficients[0], coefficients @ coefficients], [1.5, 7 / 3 * (1.5**2 + 0.4**2)])
    points = np.random.default_rng(0).normal(size=(7, 2))
    assert_allclose(basis.values(points) @ coefficients, points.prod(axis=1))


def test_no_variables_give_the_constant():
    basis = ChaosBasis([], modes=1, nodes=1, tensor=False)
    assert basis.nodes.shape == basis.degrees.shape == (1, 0)
    assert basis.synthesis.tolist() == basis.analysis.tolist() == [[1.0]]


def test_too_few_nodes_are_refused():
    with pytest.raises(ValueError, match="4 modes on 3 nodes"):
        ChaosBasis([UNIFORM], modes=4, nodes=3, tensor=False)
