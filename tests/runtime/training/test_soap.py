import pytest
import torch

from apnn.runtime.training.soap import Soap


def stepped(shapes, gradients):
    """Weights that start at zero, after a step on each row of `gradients`."""
    weights = [torch.zeros(shape, dtype=torch.float64) for shape in shapes]
    optimizer = Soap(weights, lr=1.0)
    for row in gradients:
        for weight, gradient in zip(weights, row, strict=True):
            weight.grad = gradient
        optimizer.step()
    return weights


def test_the_first_step_is_the_polar_factor_of_the_gradient():
    """In its own singular vectors the gradient is diagonal, and Adam's first step is its sign."""
    left, _, right = torch.linalg.svd(gradient := torch.randn(4, 4, dtype=torch.float64))
    (weight,) = stepped([(4, 4)], [[1e-9 * gradient]])  # so small that rounding off the diagonal counts for nothing
    torch.testing.assert_close(weight, -left @ right, rtol=0, atol=1e-4)


@pytest.mark.parametrize("shape", [(), (1,), (3, 3), (3, 4, 2)])
def test_weights_of_one_shape_move_as_each_would_alone(shape):
    gradients = 1e-9 * torch.randn(25, 3, *shape, dtype=torch.float64)
    alone = [stepped([shape], gradients[:, index, None])[0] for index in range(3)]
    torch.testing.assert_close(stepped([shape] * 3, gradients), alone, rtol=0, atol=1e-4)
