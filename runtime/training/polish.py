"""Solves for the linear heads, with the hidden layers held fixed, to far below what gradient descent reaches.

The loss is nearly quadratic in the heads. L-BFGS runs in coordinates in which its Gauss-Newton matrix is close to the
identity: the features are orthonormalised, the channels are rotated so that they couple little, and each channel's
block is factorised exactly.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from apnn.runtime.network.ansatz import Head
from apnn.runtime.training.curvature import KNOB, FrozenBody

FEATURE_CUTOFF = KNOB("FC", 1e-8)  # relative singular values; below it rounding would be amplified
CHANNEL_CUTOFF = KNOB("CC", 1e-11)
DAMPING = KNOB("DAMP", 1e-6)
RESPONSE_SAMPLES = 8192


class Whitening:
    """Coordinates for one head. Its weights change by `mixing` @ `change(coordinates)`."""

    def __init__(
        self, head: Head, features: Sequence[Tensor], root_weights: Sequence[Tensor], responses: Sequence[Tensor]
    ) -> None:
        self.head = head
        weighted = [each * weights[:, 0] for each, weights in zip(features, root_weights, strict=True)]
        # The coefficients of the residual are averaged over each site.
        responses = [each / weights.norm() for each, weights in zip(responses, root_weights, strict=True)]
        sizes = [each.flatten(1).norm(dim=1) for each in responses]
        rows = torch.cat(
            [(size[:, None, None] * each).flatten(0, 1) for size, each in zip(sizes, weighted, strict=True)]
        )
        lengths = rows.norm(dim=0).clamp(min=1e-300)
        _, singular, vectors = torch.linalg.svd(torch.linalg.qr(rows / lengths, mode="r").R, full_matrices=False)
        kept = singular > FEATURE_CUTOFF * singular[0]
        self.mixing = vectors[kept].T / singular[kept] / lengths[:, None]
        self.features = [each @ self.mixing for each in features]

        grams = [_pairs(each * weights[:, 0]) for each, weights in zip(self.features, root_weights, strict=True)]
        self.channels = _channel_basis(grams, responses)
        blocks = torch.stack(
            [
                torch.einsum("abc,abfg->cfg", torch.einsum("apc,bpc->abc", rotated, rotated), gram)
                for gram, rotated in zip(grams, (each @ self.channels for each in responses), strict=True)
            ]
        ).sum(dim=0)
        identity = torch.eye(blocks.shape[-1], dtype=blocks.dtype, device=blocks.device)
        blocks += DAMPING * blocks.diagonal(dim1=1, dim2=2).mean(dim=1)[:, None, None] * identity
        self.inverse_roots = torch.linalg.solve_triangular(
            torch.linalg.cholesky(blocks), identity, upper=False
        ).contiguous()
        self.coordinates = blocks.new_zeros(len(blocks), 1, len(identity), requires_grad=True)

    def change(self, size: float) -> Tensor:
        """The change of the weights of the orthonormalised features, (features, modes, channels)."""
        by_channel = (size * self.coordinates @ self.inverse_roots)[:, 0]
        return (self.channels @ by_channel).T.unflatten(1, self.head.shape[1:])


def _pairs(values: Tensor) -> Tensor:
    """(derivatives, points, n) → the Gram matrices of each pair of derivatives, (derivatives, derivatives, n, n)."""
    count, _, size = values.shape
    flat = values.transpose(0, 1).flatten(1)
    return (flat.T @ flat).view(count, size, count, size).transpose(1, 2)


def _channel_basis(grams: Sequence[Tensor], responses: Sequence[Tensor]) -> Tensor:
    """Combinations of channels that make the two leading Kronecker terms of the Gauss-Newton matrix diagonal."""

    def covariance(mixtures: Sequence[Tensor], responses: Sequence[Tensor]) -> Tensor:
        parts = [
            each.flatten(0, 1).T @ torch.einsum("ab,bpc->apc", mixture, each).flatten(0, 1)
            for mixture, each in zip(mixtures, responses, strict=True)
        ]
        total = torch.stack(parts).sum(dim=0)
        return (total + total.T) / 2

    traces = [gram.diagonal(dim1=2, dim2=3).mean(dim=-1) for gram in grams]
    variances, directions = torch.linalg.eigh(covariance(traces, responses))
    kept = variances > CHANNEL_CUTOFF * variances[-1]
    whitening = directions[:, kept] / variances[kept].sqrt()
    whitened = [each @ whitening for each in responses]
    # Power iteration for the second term, from which the first, now the identity on both sides, is taken out.
    count = whitening.shape[1]
    second = torch.linspace(-1, 1, count, dtype=whitening.dtype, device=whitening.device).diag()
    for _ in range(int(KNOB("PI", 4))):
        second = second - second.diagonal().mean() * torch.eye(count).to(second)
        shares = [torch.einsum("apc,bpc->ab", each @ second, each) for each in whitened]
        partner = torch.stack(
            [torch.einsum("ab,abfg->fg", share, gram) for share, gram in zip(shares, grams, strict=True)]
        ).sum(dim=0)
        partner = (partner + partner.T) / 2
        partner = partner - partner.diagonal().mean() * torch.eye(len(partner)).to(partner)
        second = covariance([torch.einsum("abfg,fg->ab", gram, partner) for gram in grams], whitened)
        second = second / second.norm().clamp(min=1e-300)
    return whitening @ torch.linalg.eigh(second).eigenvectors


class HeadSolve:
    """One round of the solve, on the points of `frozen`."""

    def __init__(self, frozen: FrozenBody, generator: torch.Generator) -> None:
        self.frozen = frozen
        self.ansatz = frozen.objective.ansatz
        draws = max(1, RESPONSE_SAMPLES // len(frozen.sites[0].root_weights))
        responses, self.initial_loss = frozen.responses(min(draws, 32), generator)
        root_weights = [site.root_weights for site in frozen.sites]
        self.whitenings = [
            Whitening(head, [site.features[h] for site in frozen.sites], root_weights, responses[h])
            for h, head in enumerate(self.ansatz.heads)
        ]
        self.parameters = [each.coordinates for each in self.whitenings]
        self._size = self.initial_loss**0.5

    def loss_terms(self) -> dict[str, Tensor]:
        changes = [each.change(self._size) for each in self.whitenings]

        def change(s: int, h: int, head: Head) -> Tensor:
            return self.ansatz.apply_head(
                head, self.whitenings[h].features[s], changes[h], self.frozen.sites[s].points.chaos
            )

        return self.frozen.objective.equations.loss_terms(self.frozen.sample(change))

    @torch.no_grad()
    def commit(self) -> None:
        for each in self.whitenings:
            change = torch.einsum("fg,gmc->fmc", each.mixing, each.change(self._size))
            each.head.weight += (change / each.head.scale).view_as(each.head.weight)
