"""Fixed linear maps on velocity coefficients. They are modules, so that `to` moves and casts them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor, nn

ROUNDING = 1e-12
SMALLEST_FACTORED = 128


class Constants(nn.Module):
    """A module whose tensors are derived from the problem, and so are never saved."""

    def keep(self, **tensors: Tensor) -> None:
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor.contiguous(), persistent=False)


class Matrix(Constants):
    """(…, K) → (…, L). A diagonal matrix is applied entry by entry."""

    entries: Tensor

    def __init__(self, matrix: Tensor) -> None:
        super().__init__()
        # Rounding noise would be denormal in float32, which is slow.
        matrix = torch.where(matrix.abs() > ROUNDING * 1e-4 * matrix.abs().max(), matrix, 0)
        self.diagonal = is_diagonal(matrix)
        self.identity = self.diagonal and bool((matrix.diagonal() - 1).abs().max() < ROUNDING)
        self.keep(entries=matrix.diagonal() if self.diagonal else matrix)

    def forward(self, coefficients: Tensor) -> Tensor:
        if self.diagonal:
            return coefficients if self.identity else coefficients * self.entries
        return coefficients @ self.entries

    def dense(self) -> Tensor:
        return self.entries.diag() if self.diagonal else self.entries


class Kronecker(nn.Module):
    """(…, K) → (…, K), for a matrix that acts on the leading axes of a product basis and on the others in turn."""

    def __init__(self, leading: Tensor, trailing: Tensor) -> None:
        super().__init__()
        self.shape = len(leading), len(trailing)
        self.leading, self.trailing = Matrix(leading), Matrix(trailing)

    def forward(self, coefficients: Tensor) -> Tensor:
        inner = self.trailing(torch.unflatten(coefficients, -1, self.shape))
        result: Tensor = self.leading(inner.mT).mT.flatten(-2)
        return result

    def dense(self) -> Tensor:
        return torch.kron(self.leading.dense(), self.trailing.dense())


def factored(matrix: Tensor, trailing: int) -> Matrix | Kronecker:
    """A square `matrix` as a Kronecker product whose second factor has the size `trailing`, where that pays."""
    size = len(matrix)
    if size < SMALLEST_FACTORED or trailing in (1, size) or size % trailing or is_diagonal(matrix):
        return Matrix(matrix)
    blocks = matrix.reshape(size // trailing, trailing, size // trailing, trailing)
    i, k, j, m = torch.unravel_index(matrix.abs().argmax(), blocks.shape)
    product = Kronecker(blocks[:, k, :, m], blocks[i, :, j, :] / blocks[i, k, j, m])
    return product if (product.dense() - matrix).abs().max() <= ROUNDING * matrix.abs().max() else Matrix(matrix)


def is_diagonal(matrix: Tensor) -> bool:
    if matrix.shape[0] != matrix.shape[1]:
        return False
    return bool((matrix - matrix.diagonal().diag()).abs().max() <= ROUNDING * matrix.abs().max())


class Profiles(Constants):
    """Amplitudes, each (…, 1) or a number → the coefficients (…, K) of their combination of fixed functions."""

    rows: Tensor

    def __init__(self, rows: Tensor) -> None:
        super().__init__()
        self.keep(rows=rows)

    def forward(self, *amplitudes: Tensor | float) -> Tensor:
        if len(amplitudes) == 1:
            return amplitudes[0] * self.rows
        tensors = [each if isinstance(each, Tensor) else self.rows.new_full((1,), each) for each in amplitudes]
        return torch.cat(torch.broadcast_tensors(*tensors), dim=-1) @ self.rows


class Product(Constants):
    """Factors, each (…, nodes of its group) or constant along them → the coefficients (…, K) of their product.

    Each of `tables` (nodes, terms) takes a factor to its share of each term, and `sums` (terms, K) adds those up.
    """

    def __init__(self, tables: Sequence[Tensor], sums: Tensor) -> None:
        super().__init__()
        self.keep(**{f"table_{index}": table for index, table in enumerate(tables)})
        self.sums = Matrix(sums)

    def forward(self, *factors: Tensor | float) -> Tensor:
        shares = (
            factor @ table if isinstance(factor, Tensor) and factor.shape[-1] > 1 else factor * table.sum(dim=0)
            for factor, table in zip(factors, self.buffers(recurse=False), strict=True)
        )
        coefficients: Tensor = self.sums(reduce(torch.mul, shares))
        return coefficients


class Projection(Constants):
    """The projection Π onto the equilibria, along the functions whose conserved moments vanish.

    `moments` (K, m) takes the conserved moments, and `equilibria` (m, K) are orthonormalised under `gram`.
    """

    moments: Tensor
    equilibria: Tensor

    def __init__(self, moments: Tensor, equilibria: Tensor, gram: Tensor) -> None:
        super().__init__()
        root = torch.linalg.cholesky(equilibria @ gram @ equilibria.T)
        equilibria = torch.linalg.solve_triangular(root, equilibria, upper=False)
        self.keep(moments=moments @ torch.linalg.inv(equilibria @ moments), equilibria=equilibria)

    def macro(self, coefficients: Tensor) -> Tensor:
        """The coordinates (…, m) of Π f."""
        return coefficients @ self.moments

    def micro(self, coefficients: Tensor) -> Tensor:
        """(I − Π) f."""
        return coefficients - self.macro(coefficients) @ self.equilibria
