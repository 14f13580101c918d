"""Coordinates for the weights of a head in which its Gauss-Newton matrix is close to the identity.

That matrix is a sum of Kronecker products, (channels × channels) ⊗ (features × features). The features are
orthonormalised, the channels are turned so that the two leading products are diagonal, and the block of each group of
like channels is factorised exactly. For free streaming the channels found are the characteristics.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor

from apnn.runtime.training.curvature import FrozenBody

FEATURE_CUTOFF = 1e-8  # relative singular values; below it rounding would be amplified
UNSEEN = 1e-4
CHANNEL_CUTOFF = 1e-11
DAMPING = {torch.float64: 1e-10, torch.float32: 1e-5}
MANY_FEATURES = 500
MIXING_POINTS = 4096  # or two a feature: more would not change the mixing
MOST_BLOCKS = 16
POWER_ITERATIONS = 3


class Whitening:
    """`responses` (derivatives, samples, modes, C) are those of one `head` of `frozen`, at each of its sites.

    `mixing` (F, F′) takes the features to the orthonormal `self.features`; `channels` is (C, C′). Many features are
    held in float32. Once orthonormal they lose nothing by it but a 1e-7 of the round's change, which the next mends.
    """

    def __init__(self, frozen: FrozenBody, head: int, responses: Sequence[Tensor]) -> None:
        root_weights = [site.root_weights[:, 0] for site in frozen.sites]
        # The coefficients of the residual are averaged over each site, and over the chaos modes but for their sizes.
        sizes = total(each.square().sum(dim=(0, 1, 3)) for each in responses)
        self._mode_sizes: Tensor = (sizes / sizes.max()).sqrt()[:, None]
        responses = [
            (each / (self._mode_sizes * len(sizes) ** 0.5 * weights.norm())).flatten(1, 2)
            for each, weights in zip(responses, root_weights, strict=True)
        ]
        size = frozen.objective.ansatz.heads[head].shape[0]
        self.mixing = _orthonormalising(_weighted_rows(frozen, head, size, responses))
        precision = torch.float32 if size > MANY_FEATURES else self.mixing.dtype
        self.features = [
            torch.cat([(each @ self.mixing).to(precision) for each in frozen.features(site, head)], dim=1)
            for site in frozen.sites
        ]
        grams = [_pairs(each, weights.to(each)) for each, weights in zip(self.features, root_weights, strict=True)]
        self.channels = _channel_basis(grams, responses)

        count = self.channels.shape[1]
        self._members = -(-count // MOST_BLOCKS)
        rotated = [self._grouped(each @ self.channels) for each in responses]  # (derivatives, samples, groups, members)
        filled = self._grouped(torch.ones_like(self.channels[0])).sum(dim=1)
        mixtures = [torch.einsum("apkm,bpkm->kab", each, each) / filled[:, None, None] for each in rotated]
        self.inverse_roots = grams[0].new_empty(len(filled), *grams[0].shape[2:])
        for root, *own in zip(self.inverse_roots, *mixtures, strict=True):
            block = total(torch.tensordot(each.to(gram), gram, 2) for each, gram in zip(own, grams, strict=True))
            root.copy_(_inverse_root(block.double(), DAMPING[precision]))

    def _grouped(self, values: Tensor) -> Tensor:
        padded = torch.nn.functional.pad(values, (0, -values.shape[-1] % self._members))
        return torch.unflatten(padded, -1, (-1, self._members))

    def origin(self) -> Tensor:
        """Coordinates that stand for no change."""
        groups, size, _ = self.inverse_roots.shape
        return self.channels.new_zeros(groups, self._members * len(self._mode_sizes), size)

    def change(self, coordinates: Tensor) -> Tensor:
        """The change (F′, modes, C) of the weights of the orthonormal features."""
        turned = (coordinates.to(self.inverse_roots) @ self.inverse_roots).to(coordinates)
        by_channel = turned.view(-1, len(self._mode_sizes), coordinates.shape[-1])
        return by_channel[: self.channels.shape[1]].permute(2, 1, 0) @ self.channels.T / self._mode_sizes


def total(parts: Iterable[Tensor]) -> Tensor:
    first, *others = parts
    return sum(others, first)


def _weighted_rows(frozen: FrozenBody, head: int, size: int, responses: Sequence[Tensor]) -> Iterator[Tensor]:
    """The features (rows, F) at enough of the points, each derivative weighted by how much the loss feels it."""
    share = min(1.0, max(MIXING_POINTS, 2 * size) / len(frozen.sites[0].points))
    for site, response in zip(frozen.sites, responses, strict=True):
        felt, first = response.flatten(1).norm(dim=1)[:, None, None] / share**0.5, 0
        for part in frozen.features(site, head, math.ceil(share * len(site.points))):
            yield (part * (felt * site.root_weights[first : first + part.shape[1], 0])).flatten(0, 1)
            first += part.shape[1]


def _inverse_root(block: Tensor, damping: float) -> Tensor:
    identity = torch.eye(len(block), dtype=block.dtype, device=block.device)
    root = torch.linalg.cholesky(block + damping * block.diagonal().mean() * identity)
    inverse: Tensor = torch.linalg.solve_triangular(root, identity, upper=False)
    return inverse


def _orthonormalising(parts: Iterable[Tensor]) -> Tensor:
    # A Gram matrix would square the condition number, so a triangular factor is updated instead.
    triangles: list[Tensor] = []
    for rows in parts:
        triangles = [torch.linalg.qr(torch.cat([*triangles, rows]), mode="r").R]
    (triangle,) = triangles
    lengths = triangle.norm(dim=0)
    # A feature that the loss does not see, such as a constant in a potential, must not be scaled up into view.
    lengths = lengths.clamp(min=UNSEEN * float(lengths.max()))
    _, singular, vectors = torch.linalg.svd(triangle / lengths, full_matrices=False)
    kept = singular > FEATURE_CUTOFF * singular[0]
    mixing: Tensor = vectors[kept].T / singular[kept] / lengths[:, None]
    return mixing


def _pairs(values: Tensor, root_weights: Tensor) -> Tensor:
    """(derivatives, points, n) → the Gram matrices of each pair of derivatives, (derivatives, derivatives, n, n)."""
    count, _, size = values.shape
    grams = values.new_empty(count, count, size, size)
    for a in range(count):
        weighted = values[a] * root_weights.square()
        for b in range(a, count):
            grams[a, b] = weighted.T @ values[b]
            grams[b, a] = grams[a, b].T.clone()
    return grams


def _channel_basis(grams: Sequence[Tensor], responses: Sequence[Tensor]) -> Tensor:
    def covariance(mixtures: Iterable[Tensor], responses: Sequence[Tensor]) -> Tensor:
        summed = total(
            each.flatten(0, 1).T @ torch.tensordot(mixture, each, 1).flatten(0, 1)
            for mixture, each in zip(mixtures, responses, strict=True)
        )
        return (summed + summed.T) / 2

    traces = (gram.diagonal(dim1=2, dim2=3).mean(dim=-1).to(responses[0]) for gram in grams)
    variances, directions = torch.linalg.eigh(covariance(traces, responses))
    kept = variances > CHANNEL_CUTOFF * variances[-1]
    whitening = directions[:, kept] / variances[kept].sqrt()
    whitened = [each @ whitening for each in responses]
    # Power iteration for the second product; the first, now the identity on both sides, is taken out.
    second = torch.linspace(-1, 1, whitening.shape[1], dtype=whitening.dtype, device=whitening.device).diag()
    for _ in range(POWER_ITERATIONS):
        shares = ((each @ _traceless(second)).flatten(1) @ each.flatten(1).T for each in whitened)
        partner = _traceless(total(torch.tensordot(a.to(gram), gram, 2) for a, gram in zip(shares, grams, strict=True)))
        second = covariance((torch.tensordot(gram, partner, 2).to(second) for gram in grams), whitened)
        second = second / second.norm().clamp(min=1e-300)
    basis: Tensor = whitening @ torch.linalg.eigh(second).eigenvectors
    return basis


def _traceless(matrix: Tensor) -> Tensor:
    return (matrix + matrix.T) / 2 - matrix.diagonal().mean().expand(len(matrix)).diag()
