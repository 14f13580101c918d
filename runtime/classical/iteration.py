"""The nonlinear solver: Newton's corrections from an approximate Jacobian, with Anderson's acceleration.

On a linear problem it does what GMRES does, and it needs nothing but residuals.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from torch import Tensor

from apnn.compiler.errors import ApnnError

DEPTH = 12  # earlier iterates that are combined
PATIENCE = 12  # iterations in which the correction has to halve


class Unsolved(ApnnError):
    """The discrete equations could not be solved."""


def iterate(
    correction: Callable[[Tensor], Tensor],
    guess: Tensor,
    weigh: Callable[[Tensor], Tensor],
    tolerance: float,
    most: int,
) -> tuple[Tensor | None, int]:
    """The point where `correction` vanishes, or None if it was not found; and the number of iterations.

    `weigh` gives, from the first iterate, the weights of the norm in which corrections fall below `tolerance`.
    """
    step = correction(guess)
    image = guess + step
    weights = weigh(image)
    error = (step * weights).flatten()
    images, errors = guess.new_empty(DEPTH, guess.numel()), guess.new_empty(DEPTH, guess.numel())
    gram, norms = guess.new_zeros(DEPTH, DEPTH), [float(error.norm())]
    point = image
    for count in range(1, most):
        if norms[-1] <= tolerance:
            return point, count
        stalled = count > PATIENCE and min(norms) > min(norms[:-PATIENCE]) / 2
        if stalled or not math.isfinite(norms[-1]):
            break
        step = correction(point)
        new_image, new_error = point + step, (step * weights).flatten()
        norms.append(float(new_error.norm()))
        slot, kept = (count - 1) % DEPTH, min(count, DEPTH)
        torch.sub(new_image.flatten(), image.flatten(), out=images[slot])
        torch.sub(new_error, error, out=errors[slot])
        image, error = new_image, new_error
        gram[slot, :kept] = gram[:kept, slot] = errors[:kept] @ errors[slot]
        regularised = gram[:kept, :kept] + (1e-12 * gram.diagonal()[:kept] + 1e-300).diag()
        shares = torch.linalg.solve_ex(regularised, errors[:kept] @ error).result
        point = image - (shares @ images[:kept]).reshape(image.shape)
    return None, len(norms)
