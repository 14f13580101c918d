"""Polynomial chaos: orthonormal polynomials and Gauss rules for the distributions of random variables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

if TYPE_CHECKING:
    from apnn.compiler.model import RandomVariable

Array = NDArray[np.float64]


def recurrence(variable: RandomVariable, count: int) -> tuple[Array, Array]:
    """`a` and `b`, each (count,), in z p[k] = b[k+1] p[k+1] + a[k] p[k] + b[k] p[k-1], with b[0] = 0.

    They are the diagonal and, from b[1] on, the off-diagonal of the Galerkin matrix of multiplication by z.
    """
    degree = np.arange(count, dtype=np.float64)
    if variable.distribution == "normal":
        a, b = np.zeros(count), np.sqrt(degree)
    elif variable.distribution == "gamma":
        shape = variable.shape[0]
        a, b = 2 * degree + shape, np.sqrt(degree * (degree + shape - 1))
    else:
        alpha, beta = variable.shape or (1.0, 1.0)
        a, b = _beta_recurrence(alpha, beta, count)
    offset, scale = _offset_and_scale(variable)
    return offset + scale * a, scale * b


def polynomials(variable: RandomVariable, count: int, z: ArrayLike) -> Array:
    """The orthonormal polynomials of degree 0 to `count` − 1, leading coefficients positive: (*z.shape, count)."""
    a, b = recurrence(variable, count)
    z = np.asarray(z, dtype=np.float64)
    values = [np.zeros_like(z), np.ones_like(z)]
    for k in range(count - 1):
        values.append(((z - a[k]) * values[-1] - b[k] * values[-2]) / b[k + 1])
    return np.stack(values[1:], axis=-1)


def gauss_rule(variable: RandomVariable, count: int) -> tuple[Array, Array]:
    """Ascending nodes, and weights that sum to 1, each (count,): exact for degrees below 2 `count`."""
    a, b = recurrence(variable, count)
    nodes = np.linalg.eigvalsh(np.diag(a) + np.diag(b[1:], -1)).astype(np.float64)
    # Unlike the eigenvectors, Christoffel's formula keeps the digits of the tiny weights in the tails.
    weights = 1 / np.sum(polynomials(variable, count, nodes) ** 2, axis=-1)
    return nodes, weights / weights.sum()


def inverse_cdf(variable: RandomVariable, u: ArrayLike) -> Array:
    """The quantiles at the probabilities `u`, in its shape."""
    u = np.asarray(u, dtype=np.float64)
    if variable.distribution == "normal":
        standard = special.ndtri(u)
    elif variable.distribution == "gamma":
        standard = special.gammaincinv(variable.shape[0], u)
    elif variable.distribution == "beta":
        standard = special.betaincinv(variable.shape[0], variable.shape[1], u)
    else:
        standard = u
    offset, scale = _offset_and_scale(variable)
    return np.asarray(offset + scale * standard)


def quantiles(variables: Sequence[RandomVariable], units: Array) -> Array:
    """Probabilities → values of the variables, both (d, Z)."""
    return np.stack([inverse_cdf(variable, own) for variable, own in zip(variables, units, strict=True)])


class ChaosBasis:
    """Products of orthonormal polynomials in d independent variables, on a Gauss rule of `nodes` points in each.

    Degrees run from 0 to `modes` − 1: in each variable if `tensor` (collocation), or else in total (Galerkin).
    With M functions and Z points, `degrees` is (M, d) in order of total degree, `nodes` is (Z, d) and `weights` (Z,).
    `coefficients @ synthesis` gives values at the nodes, and `values @ analysis` projects them back.
    """

    def __init__(self, variables: Sequence[RandomVariable], modes: int, nodes: int, tensor: bool) -> None:
        if not 1 <= modes <= nodes:
            raise ValueError(f"a chaos basis needs 1 <= modes <= nodes, not {modes} modes on {nodes} nodes")
        self.variables = tuple(variables)
        self.modes = modes
        dimension = len(self.variables)
        highest = (modes - 1) * (dimension if tensor else 1)
        degrees = [row for total in range(highest + 1) for row in _degrees_with_sum(total, dimension, modes - 1)]
        self.degrees: NDArray[np.int64] = np.array(degrees, dtype=np.int64)

        rules = [gauss_rule(variable, nodes) for variable in self.variables]
        self.nodes: Array = np.array(list(product(*(points for points, _ in rules))))
        self.weights: Array = np.prod(list(product(*(weights for _, weights in rules))), axis=1)
        values = self.values(self.nodes)
        self.synthesis: Array = np.ascontiguousarray(values.T)
        self.analysis: Array = self.weights[:, None] * values

    def values(self, z: ArrayLike) -> Array:
        """Every basis function at the points `z`: (N, d) → (N, M)."""
        z = np.asarray(z, dtype=np.float64)
        values = np.ones((len(z), len(self.degrees)))
        for variable, points, degrees in zip(self.variables, z.T, self.degrees.T, strict=True):
            values *= polynomials(variable, self.modes, points)[:, degrees]
        return values


def _offset_and_scale(variable: RandomVariable) -> tuple[float, float]:
    """The variable is offset + scale · w, with w standard normal, gamma of scale 1, or on [0, 1]."""
    if variable.distribution == "normal":
        return variable.shape[0], variable.shape[1]
    if variable.distribution == "gamma":
        return 0.0, variable.shape[1]
    lower, upper = variable.range
    return lower, upper - lower


def _beta_recurrence(alpha: float, beta: float, count: int) -> tuple[Array, Array]:
    """Jacobi's recurrence on [0, 1]. The mean and the variance stand apart: the general terms can be 0/0 there."""
    total = alpha + beta
    k = np.arange(1, count, dtype=np.float64)
    a = (1 + (alpha - beta) * (total - 2) / ((2 * k + total - 2) * (2 * k + total))) / 2
    k = k[1:]
    span = 2 * k + total - 2
    b_squared = k * (k + alpha - 1) * (k + beta - 1) * (k + total - 2) / (span**2 * (span**2 - 1))
    mean, variance = alpha / total, alpha * beta / (total**2 * (total + 1))
    return np.concatenate([[mean], a]), np.sqrt(np.concatenate([[0.0, variance], b_squared]))[:count]


def _degrees_with_sum(total: int, dimension: int, highest: int) -> Iterator[tuple[int, ...]]:
    """Every `dimension` degrees of at most `highest` that sum to `total`, the first variable's highest first."""
    if dimension == 0:
        yield ()
        return
    for first in range(min(total, highest), max(total - highest * (dimension - 1), 0) - 1, -1):
        for rest in _degrees_with_sum(total - first, dimension - 1, highest):
            yield (first, *rest)
