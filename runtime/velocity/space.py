"""The velocity space that emitted code is given. It holds a function of velocity as K coefficients.

It is built in float64 on the CPU, where linear algebra in velocity folds into matrices; `to` then moves the result.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from apnn.compiler.settings import Discretization
from apnn.runtime.velocity.axes import RULES, Array, AxisRule
from apnn.runtime.velocity.charts import Chart
from apnn.runtime.velocity.maps import (
    Constants,
    Kronecker,
    Matrix,
    Product,
    Profiles,
    Projection,
    factored,
    is_diagonal,
)
from apnn.runtime.velocity.maxwellian import AxisFactor, Maxwellian

# A plain norm hardly sees combinations of Hermite functions that live far out in velocity, but in a truncated basis
# their errors do come back to the moments. No combination counts for less than this share of the strongest.
WEAKEST_MODE = 1e-4


class Basis(Protocol):
    def __call__(self, *along: str) -> Tensor:
        """The basis functions at the nodes, (K, N), differentiated along the coordinates named."""


class VelocitySpace(Constants):
    """K basis functions, and a tensor quadrature with N nodes."""

    grid: Tensor  # (d, N)
    weights: Tensor  # (N,)
    synthesis: Tensor  # (K, N)
    analysis: Tensor  # (N, K)

    def __init__(self, discretization: Discretization) -> None:
        super().__init__()
        self.discretization = discretization
        self.names = tuple(discretization.axes)
        self.rules = [RULES[basis.basis](basis) for basis in discretization.axes.values()]
        self.indices = np.array(discretization.indices())  # (K, d)
        self.size = len(self.indices)
        self._shape = tuple(len(rule.nodes) for rule in self.rules)
        self._pair = [self.names.index(name) for name in discretization.isotropic]
        analysis = self._products(self._on_grid([rule.analysis.T for rule in self.rules]))
        self._chart = Chart(list(discretization.axes.values()))
        coordinates = np.meshgrid(*(rule.nodes for rule in self.rules), indexing="ij")
        self.keep(
            grid=_tensor(np.stack(self._chart.velocities(coordinates))).flatten(1),
            weights=self._outer([rule.weights for rule in self.rules]),
            synthesis=self.basis(),
            analysis=_tensor(analysis).flatten(1).T,
        )
        self.factors = nn.ModuleList(self._factor(axis) for axis in range(len(self.names)))

    # Functions of velocity, step by step.

    def nodes(self, name: str, among: Sequence[str] = ()) -> Tensor:
        """One velocity coordinate at the nodes, (N,), or at those of the grid of the coordinates `among` alone."""
        values = self.grid[self.names.index(name)]
        if not among:
            return values
        return values.view(self._shape)[tuple(slice(None) if each in among else 0 for each in self.names)].flatten()

    def values(self, coefficients: Tensor) -> Tensor:
        """(…, K) → (…, N)."""
        return coefficients @ self.synthesis

    def project(self, values: Tensor | float) -> Tensor:
        """(…, N) → (…, K)."""
        return self._filled(values) @ self.analysis

    def integrate(self, values: Tensor | float) -> Tensor:
        """(…, N) → (…, 1)."""
        return self._filled(values) @ self.weights[:, None]

    def nodal_norm(self, values: Tensor) -> Tensor:
        """Entries whose squares add up to the squared L² norm."""
        return values * self.weights.sqrt()

    def maxwellian(self, mean: Sequence[Tensor | float], temperature: Tensor | float) -> Maxwellian:
        # Internal coordinates come last and are nodal, so a function that is constant along them has the factor 1.
        factors = [each for each in self.factors if isinstance(each, AxisFactor)]
        return Maxwellian(factors[: len(mean)], mean, temperature)

    def marginal(self, values: Tensor | float, names: Sequence[str]) -> Tensor:
        """(…, N) → (…, N): the integral along the coordinates named, which is constant along them."""
        weights = self._outer([r.weights if n in names else np.ones_like(r.weights) for n, r in self._axes()])
        terms = torch.unflatten(self._filled(values) * weights.to(self.weights), -1, self._shape)
        sums = terms.sum([self.names.index(name) - len(self.names) for name in names], keepdim=True)
        return sums.expand_as(terms).flatten(-len(self.names))

    def unit(self, names: Sequence[str]) -> Tensor:
        """The first basis function of the coordinates named, with integral 1, at the nodes: (N,)."""
        first = self._outer([r.at_nodes(0)[0] if n in names else np.ones_like(r.weights) for n, r in self._axes()])
        return first.to(self.weights) / self.marginal(first.to(self.weights), names)

    def functions_at(self, velocities: Sequence[Array], summed: Sequence[str] = ()) -> Tensor:
        """The basis at n velocities, an (n,) array a coordinate, but integrated along those `summed`: (K, n)."""
        tables = [
            np.outer(rule.at_nodes(0) @ rule.weights, np.ones(len(v))) if name in summed else rule.functions(v)
            for (name, rule), v in zip(self._axes(), self._chart.coordinates(velocities), strict=True)
        ]
        return _tensor(self._products(tables))

    # Linear algebra, folded once.

    def basis(self, *along: str) -> Tensor:
        tables = [rule.at_nodes(along.count(n)) for rule, n in zip(self.rules, self.names, strict=True)]
        return _tensor(self._products(self._on_grid(tables))).flatten(1)

    def _psi(self, *along: str) -> Tensor:
        return self.basis(*along) if along else self.synthesis

    def operator(self, action: Callable[[Basis], Tensor]) -> Matrix | Kronecker:
        """The Galerkin matrix of a linear operator, given its `action` on the basis."""
        return factored(self.project(action(self._psi)), self.rules[-1].size)

    def moment(self, integrand: Callable[[Basis], Tensor]) -> Matrix:
        return Matrix(self.integrate(integrand(self._psi)))

    def profiles(self, functions: Sequence[Tensor | float]) -> Profiles:
        return Profiles(torch.stack([self.project(function) for function in functions]))

    def product(self, groups: Sequence[Sequence[str]]) -> Product:
        """`project` for a product of functions of these `groups` of coordinates, each in the order of the axes."""
        from scipy.linalg import block_diag, khatri_rao  # slow to import, and seldom needed

        # A basis function is a product of the axes' functions, or a sum of such products if there is an isotropic pair.
        halves = self.indices[:, self._pair[0]] // 2 if self._pair else np.zeros(self.size, dtype=np.int64)
        terms = np.repeat(self.indices, halves + 1, axis=0)
        if self._pair:
            terms[:, self._pair] = [(2 * j, 2 * (n - j)) for n in halves for j in range(n + 1)]
        tables = {name: rule.analysis[:, own] for name, rule, own in zip(self.names, self.rules, terms.T, strict=True)}
        factors = [_tensor(reduce(khatri_rao, (tables[name] for name in group))) for group in groups]
        return Product(factors, _tensor(block_diag(*(_laguerre_shares(n)[:, None] for n in halves))))

    def projection(self, invariants: Sequence[Tensor | float], equilibria: Sequence[Tensor | float]) -> Projection:
        moments = torch.cat([self.integrate(self.synthesis * invariant) for invariant in invariants], dim=1)
        return Projection(moments, self.profiles(equilibria).rows, self._gram(self.synthesis, self._measure))

    def norm(self, weight: Tensor | float = 1.0, natural: bool = False, gradient: bool = False) -> Matrix:
        """The map whose squared result is ∫ |weight × f|² dv, or the same of ∇ᵥ f.

        With `natural` the measure is the one in which the basis is orthonormal, such as dv/Maxwellian.
        """
        density = self._filled(weight) ** 2 * (self._measure if natural else 1.0)
        parts = [self.basis(name) for name in self.names] if gradient else [self.synthesis]
        gram = torch.stack([self._gram(part, density) for part in parts]).sum(dim=0)
        if is_diagonal(gram):
            return Matrix(gram.diagonal().sqrt().diag())
        eigenvalues, vectors = torch.linalg.eigh(gram)
        modal = all(axis.modal for axis in self.discretization.axes.values())
        floor = WEAKEST_MODE * float(eigenvalues[-1]) if modal and not gradient else 0.0  # a constant has no gradient
        return Matrix(vectors * eigenvalues.clamp(min=floor).sqrt())

    def scatter(self, values: Tensor, kernel: Tensor) -> Tensor:
        """∫ kernel(v′, v) f(v′) dv′ for functions (…, N) and a kernel (N′, N)."""
        return (values * self.weights) @ kernel.expand(len(self.weights), len(self.weights))

    def reflect(self, values: Tensor, name: str) -> Tensor:
        """Functions (…, N) with one velocity coordinate reversed."""
        axis = self.names.index(name)
        if axis < self._chart.size:
            images = self.grid.clone()
            images[axis] *= -1
            return values[..., torch.cdist(images.T, self.grid.T, p=1).argmin(dim=1)]
        nodes = self.rules[axis].nodes
        mirror = torch.from_numpy(np.abs(nodes[:, None] + nodes).argmin(axis=1))
        on_grid = torch.unflatten(values, -1, self._shape)
        return on_grid.index_select(axis - len(self._shape), mirror).flatten(-len(self._shape))

    def edge_flux(self, values: Tensor | float, name: str) -> Tensor:
        """Functions (…, N) times δ(v − lower) − δ(v − upper), as the values that the quadrature takes for that."""
        axis, basis = self.names.index(name), self.discretization.axes[name]
        rule = self.rules[axis]
        whole = RULES[basis.basis](replace(basis, size=basis.nodes)) if basis.modal else rule
        at_ends = np.linalg.solve(whole.functions(rule.nodes), whole.functions(np.array(basis.range)))  # (n, 2)
        matrix = _tensor(at_ends * [1, -1] @ at_ends.T / rule.weights)
        on_grid, place = torch.unflatten(self._filled(values), -1, self._shape), axis - len(self._shape)
        return (on_grid.movedim(place, -1) @ matrix).movedim(-1, place).flatten(-len(self._shape))

    def resolved(self, name: str, function: Callable[[Tensor], Tensor], data: bool = False) -> Tensor:
        """Values (N,) that stand for a `function` of one coordinate, with jumps or kinks, in an integral."""
        from apnn.runtime.velocity.jumps import equivalent_values, local_values

        axis, basis = self.names.index(name), self.discretization.axes[name]
        # The waves of a uniform grid would ring out to its ends, where the high moments of data are most sensitive.
        method = local_values if data and basis.basis == "uniform" else equivalent_values
        values = method(basis, self.rules[axis], lambda points: function(_tensor(points)).numpy())
        return self._outer([values if index == axis else np.ones(size) for index, size in enumerate(self._shape)])

    def boltzmann(self, values: Tensor, kernel: Callable[[Tensor, Tensor], Tensor | float]) -> Tensor:
        """The linearized Boltzmann operator, for `kernel(relative speed, cos θ)`, on functions (…, N)."""
        from apnn.runtime.velocity.boltzmann import linearized_boltzmann, with_jumps

        def on_arrays(speed: Array, cosine: Array) -> Array:
            return np.asarray(kernel(_tensor(speed), _tensor(cosine)))

        arguments = values.numpy(), self.grid.T.numpy(), self.weights.numpy(), on_arrays
        axes = self.discretization.axes.values()
        if all(axis.modal for axis in axes):
            return _tensor(linearized_boltzmann(*arguments, self.discretization.degree))
        # The highest degree that the nodes can tell apart; a half-range rule has two sides to share them.
        return _tensor(with_jumps(*arguments, min(axis.nodes - 1 if axis.modal else axis.size // 2 for axis in axes)))

    # The product structure.

    @cached_property
    def _measure(self) -> Tensor:
        return self._outer([rule.measure for rule in self.rules])

    def _axes(self) -> Iterator[tuple[str, AxisRule]]:
        return zip(self.names, self.rules, strict=True)

    def _gram(self, values: Tensor, density: Tensor) -> Tensor:
        return (values * (density * self.weights)) @ values.T

    def _filled(self, values: Tensor | float) -> Tensor:
        if isinstance(values, Tensor):
            return values.expand(*values.shape[:-1], len(self.weights))
        return torch.full_like(self.weights, values)

    def _on_grid(self, tables: Sequence[Array]) -> list[Array]:
        """One table (size, nⱼ) an axis, shaped to broadcast over the tensor grid."""
        count = len(tables)
        return [np.expand_dims(table, [1 + j for j in range(count) if j != i]) for i, table in enumerate(tables)]

    def _outer(self, vectors: Sequence[Array]) -> Tensor:
        return _tensor(math.prod(self._on_grid([vector[None] for vector in vectors]))).flatten()

    def _products(self, tables: Sequence[Array]) -> Array:
        """The K products of the axes' functions; those of an isotropic pair are combined into Laguerre functions."""
        factors = [table[self.indices[:, axis]] for axis, table in enumerate(tables) if axis not in self._pair]
        if self._pair:
            first, second = (tables[axis] for axis in self._pair)
            radial = [
                sum(share * first[2 * j] * second[2 * (n - j)] for j, share in enumerate(_laguerre_shares(n)))
                for n in range(self.indices[:, self._pair[0]].max() // 2 + 1)
            ]
            factors.append(np.stack(radial)[self.indices[:, self._pair[0]] // 2])
        return np.asarray(math.prod(factors))

    def _factor(self, axis: int) -> AxisFactor:
        rule, index = self.rules[axis], self.indices[:, axis]
        spread = np.eye(rule.size)[:, index]
        if axis in self._pair[:1]:  # an isotropic function is known from its coefficients along one axis
            spread /= [_laguerre_shares(degree // 2)[0] for degree in index]
        return AxisFactor(_tensor(rule.fine_nodes), _tensor(rule.fine_analysis), _tensor(spread))


def _laguerre_shares(n: int) -> Array:
    """The unit vector c with Σ cⱼ h₂ⱼ(y) h₂ₙ₋₂ⱼ(z) isotropic, for orthonormal Hermite polynomials h."""
    return np.sqrt([math.comb(2 * j, j) * math.comb(2 * (n - j), n - j) / 4**n for j in range(n + 1)])


def _tensor(array: Array | float) -> Tensor:
    return torch.as_tensor(np.asarray(array), dtype=torch.float64, device="cpu")
