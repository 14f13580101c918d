"""Coordinates for the weights of a head in which its Gauss-Newton matrix is close to the identity.

That matrix is a sum of Kronecker products, (channels × channels) ⊗ (features × features). The features are
orthonormalised, the channels are turned so that the two leading products are diagonal, and the block of each group of
like channels is factorised exactly. For free streaming the channels found are the characteristics.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

FEATURE_CUTOFF = 1e-8  # relative singular values; below it rounding would be amplified
UNSEEN = 1e-4
CHANNEL_CUTOFF = 1e-11
DAMPING = 1e-6
MOST_BLOCKS = 16
POWER_ITERATIONS = 3


class Whitening:
    """Each argument has one entry a site: `features` (derivatives, points, F), `root_weights` (points, 1) and
    `responses` (derivatives, samples, modes, C), as `FrozenBody.responses` gives them.

    `mixing` (F, F′) takes the features to the orthonormal `self.features`; `channels` is (C, C′).
    """

    def __init__(self, features: Sequence[Tensor], root_weights: Sequence[Tensor], responses: Sequence[Tensor]) -> None:
        # The coefficients of the residual are averaged over each site, and over the chaos modes but for their sizes.
        sizes = total(each.square().sum(dim=(0, 1, 3)) for each in responses)
        self._mode_sizes: Tensor = (sizes / sizes.max()).sqrt()[:, None]
        responses = [
            (each / (self._mode_sizes * len(sizes) ** 0.5 * weights.norm())).flatten(1, 2)
            for each, weights in zip(responses, root_weights, strict=True)
        ]
        self.mixing = _orthonormalising(
            each * (response.flatten(1).norm(dim=1)[:, None, None] * weights)
            for each, weights, response in zip(features, root_weights, responses, strict=True)
        )
        self.features = [each @ self.mixing for each in features]
        grams = [_pairs(each * weights) for each, weights in zip(self.features, root_weights, strict=True)]
        self.channels = _channel_basis(grams, responses)

        count = self.channels.shape[1]
        self._members = -(-count // MOST_BLOCKS)
        rotated = [self._grouped(each @ self.channels) for each in responses]  # (derivatives, samples, groups, members)
        filled = self._grouped(torch.ones_like(self.channels[0])).sum(dim=1)
        blocks = total(
            torch.einsum("abk,abfg->kfg", torch.einsum("apkm,bpkm->abk", each, each) / filled, gram)
            for each, gram in zip(rotated, grams, strict=True)
        )
        identity = torch.eye(blocks.shape[-1], dtype=blocks.dtype, device=blocks.device)
        blocks += DAMPING * blocks.diagonal(dim1=1, dim2=2).mean(dim=1)[:, None, None] * identity
        roots = torch.linalg.cholesky(blocks)
        self.inverse_roots: Tensor = torch.linalg.solve_triangular(roots, identity, upper=False).contiguous()

    def _grouped(self, values: Tensor) -> Tensor:
        padded = torch.nn.functional.pad(values, (0, -values.shape[-1] % self._members))
        return torch.unflatten(padded, -1, (-1, self._members))

    def origin(self) -> Tensor:
        """Coordinates that stand for no change."""
        groups, size, _ = self.inverse_roots.shape
        return self.inverse_roots.new_zeros(groups, self._members * len(self._mode_sizes), size)

    def change(self, coordinates: Tensor) -> Tensor:
        """The change (F′, modes, C) of the weights of the orthonormal features."""
        by_channel = (coordinates @ self.inverse_roots).view(-1, len(self._mode_sizes), coordinates.shape[-1])
        return by_channel[: self.channels.shape[1]].permute(2, 1, 0) @ self.channels.T / self._mode_sizes


def total(parts: Iterable[Tensor]) -> Tensor:
    first, *others = parts
    return sum(others, first)


def _orthonormalising(parts: Iterable[Tensor]) -> Tensor:
    # A Gram matrix would square the condition number, so the triangular factors are stacked instead.
    triangles = [torch.linalg.qr(rows, mode="r").R for part in parts for rows in part]
    triangle = torch.linalg.qr(torch.cat(triangles), mode="r").R
    lengths = triangle.norm(dim=0)
    # A feature that the loss does not see, such as a constant in a potential, must not be scaled up into view.
    lengths = lengths.clamp(min=UNSEEN * float(lengths.max()))
    _, singular, vectors = torch.linalg.svd(triangle / lengths, full_matrices=False)
    kept = singular > FEATURE_CUTOFF * singular[0]
    mixing: Tensor = vectors[kept].T / singular[kept] / lengths[:, None]
    return mixing


def _pairs(values: Tensor) -> Tensor:
    """(derivatives, points, n) → the Gram matrices of each pair of derivatives, (derivatives, derivatives, n, n)."""
    count, _, size = values.shape
    grams = values.new_empty(count, count, size, size)
    for a in range(count):
        for b in range(a, count):
            grams[a, b] = values[a].T @ values[b]
            grams[b, a] = grams[a, b].T.clone()
    return grams


def _channel_basis(grams: Sequence[Tensor], responses: Sequence[Tensor]) -> Tensor:
    def covariance(mixtures: Iterable[Tensor], responses: Sequence[Tensor]) -> Tensor:
        summed = total(
            each.flatten(0, 1).T @ torch.tensordot(mixture, each, 1).flatten(0, 1)
            for mixture, each in zip(mixtures, responses, strict=True)
        )
        return (summed + summed.T) / 2

    traces = (gram.diagonal(dim1=2, dim2=3).mean(dim=-1) for gram in grams)
    variances, directions = torch.linalg.eigh(covariance(traces, responses))
    kept = variances > CHANNEL_CUTOFF * variances[-1]
    whitening = directions[:, kept] / variances[kept].sqrt()
    whitened = [each @ whitening for each in responses]
    # Power iteration for the second product; the first, now the identity on both sides, is taken out.
    second = torch.linspace(-1, 1, whitening.shape[1], dtype=whitening.dtype, device=whitening.device).diag()
    for _ in range(POWER_ITERATIONS):
        shares = ((each @ _traceless(second)).flatten(1) @ each.flatten(1).T for each in whitened)
        partner = _traceless(total(torch.tensordot(share, gram, 2) for share, gram in zip(shares, grams, strict=True)))
        second = covariance((torch.tensordot(gram, partner, 2) for gram in grams), whitened)
        second = second / second.norm().clamp(min=1e-300)
    basis: Tensor = whitening @ torch.linalg.eigh(second).eigenvectors
    return basis


def _traceless(matrix: Tensor) -> Tensor:
    return (matrix + matrix.T) / 2 - matrix.diagonal().mean().expand(len(matrix)).diag()
