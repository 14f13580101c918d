"""The ball of `bgk_riemann_3d` by finite differences in radius, speed and direction cosine: an independent truth."""

import numpy as np
from numpy.polynomial import legendre

INNER, OUTER = 0.05, 0.95  # the gas is at rest at both radii until the final time
FASTEST = 7.0


def ball(knudsen=0.01, duration=0.1, cells=360, speeds=24, cosines=16):
    """The radii, and the density, radial velocity and temperature there at the final time."""
    radius, spacing = np.linspace(INNER, OUTER, cells + 1, retstep=True)
    (speed, speed_weights), (cosine, cosine_weights) = legendre.leggauss(speeds), legendre.leggauss(cosines)
    speed = FASTEST * (speed[:, None] + 1) / 2
    weights = np.pi * FASTEST * speed**2 * speed_weights[:, None] * cosine_weights
    slopes = legendre.legval(cosine, legendre.legder(np.eye(cosines))).T
    turning = ((1 - cosine**2)[:, None] * slopes @ np.linalg.inv(legendre.legvander(cosine, cosines - 1))).T

    def moments(f):
        rho, momentum, energy = (np.tensordot(f, weights * each, 2) for each in (1, speed * cosine, speed**2))
        return rho, momentum / rho, (energy / rho - (momentum / rho) ** 2) / 3

    def maxwellian(*fields):
        rho, u, temperature = (each[:, None, None] for each in fields)
        squares = speed**2 - 2 * u * speed * cosine + u**2
        return rho * (2 * np.pi * temperature) ** -1.5 * np.exp(-squares / (2 * temperature))

    def rate(f):
        wide = np.pad(f, [(2, 2), (0, 0), (0, 0)], mode="edge")
        slope = (8 * (wide[3:-1] - wide[1:-3]) - wide[4:] + wide[:-4]) / (12 * spacing)
        streaming = speed * (cosine * slope + f @ turning / radius[:, None, None])
        return (maxwellian(*moments(f)) - f) / knudsen - streaming

    jump = (1 + np.tanh(100 * (radius**2 - 0.16))) / 2
    f = maxwellian(1 - 0.875 * jump, 0 * jump, 1 - 0.2 * jump)
    steps = round(duration * FASTEST / spacing)
    for _ in range(steps):
        stage = f
        for share in (1 / 4, 1 / 3, 1 / 2, 1):
            stage = f + share * duration / steps * rate(stage)
        f = stage
    return radius, dict(zip(("rho", "u", "T"), moments(f), strict=True))
