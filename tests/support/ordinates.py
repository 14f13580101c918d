"""Discrete-ordinate solutions of library problems, written with NumPy alone as independent references."""

import numpy as np
from scipy.linalg import expm


def gauss(count, upper):
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return upper * (nodes + 1) / 2, upper * weights / 2


def heat_flow(knudsen, cold, hot, cells=200, sweeps=80):
    """x, rho, T and q of `heat_flow`, by source iteration on ∫ f dvy dvz and ∫ (vy² + vz²) f dvy dvz."""
    roots, weights = gauss(32, 3.0)
    speeds, weights = roots**2, 2 * roots * weights
    x = (1 - np.cos(np.linspace(0, np.pi, cells + 1))) / 2

    def reduced(rho, T):
        rho, T = np.asarray(rho)[..., None, None], np.asarray(T)[..., None, None]
        return rho * np.exp(-(speeds**2) / (2 * T)) / np.sqrt(2 * np.pi * T) * np.concatenate([1 + 0 * T, 2 * T], -2)

    def sweep(start, sources, depths):
        values = [start]
        for near, far, depth in zip(sources, sources[1:], depths, strict=False):
            kept, mean = np.exp(-depth / speeds), -np.expm1(-depth / speeds) * speeds / depth
            values.append(kept * values[-1] + (mean - kept) * near + (1 - mean) * far)
        return np.array(values)

    def wall(T, arriving):
        return reduced(1.0, T) * (arriving[0] @ (speeds * weights)) / np.sqrt(T / (2 * np.pi))

    rho, T = np.ones_like(x), np.full_like(x, (cold + hot) / 2)
    left = reduced(rho, T)
    for _ in range(sweeps):
        sources, depths = reduced(rho, T), (rho[1:] + rho[:-1]) / 2 * np.diff(x) / knudsen
        right = sweep(wall(cold, left[0]), sources, depths)
        left = sweep(wall(hot, right[-1]), sources[::-1], depths[::-1])[::-1]
        mass = np.trapezoid((right + left)[:, 0] @ weights, x)
        right, left = right / mass, left / mass
        rho = (right + left)[:, 0] @ weights
        T = ((right + left)[:, 0] * speeds**2 + (right + left)[:, 1]) @ weights / (3 * rho)
    return x, rho, T, ((right - left)[:, 0] * speeds**2 + (right - left)[:, 1]) @ (speeds * weights) / 2


def slab_transmission(depth, mean_cosine, count=24):
    """The share of diffuse light that passes the slab of `radiative_transfer`, by doubling a thin layer."""
    mu, weights = gauss(count, 1.0)
    mu, weights = np.concatenate([mu, -mu]), np.tile(weights, 2)
    slope = ((1 + 3 * mean_cosine * np.outer(mu, mu)) * weights / 2 - np.eye(2 * count)) / mu[:, None]
    thin = expm(slope * depth / 2**12)
    through = np.linalg.inv(thin[count:, count:])
    back = thin[:count, count:] @ through
    for _ in range(12):
        bounces = through @ np.linalg.inv(np.eye(count) - back @ back)
        through, back = bounces @ through, back + bounces @ back @ through
    return 2 * (mu * weights)[:count] @ through.sum(axis=1)


def decay_on_a_circle(eps, wave_number, time, count=64):
    """The amplitude that is left of an isotropic plane wave of `transport_2d`."""
    cosines = np.cos(2 * np.pi * np.arange(count) / count)
    rates = (1 / count - np.eye(count)) / eps**2 - 1j * wave_number * np.diag(cosines) / eps
    return expm(rates * time).sum().real / count


def cavity(delta, cells=64, angles=12, sweeps=60):
    """The drag and the flow rate of `cavity`, by diamond differences on a polar grid of velocities."""
    (speed, radial), (angle, turn) = gauss(14, 6.0), gauss(angles, np.pi / 2)
    a, b = np.outer(speed, np.cos(angle)).ravel(), np.outer(speed, np.sin(angle)).ravel()
    weights = np.outer(radial * speed * np.exp(-(speed**2) / 2), turn).ravel() / (2 * np.pi)
    rate, across, up = np.sqrt(2) * delta, 2 * a * cells, 2 * b * cells
    moments, walls = np.zeros((cells, cells, 3)), np.zeros((2, 2, cells))  # densities by axis and side
    for _ in range(sweeps):
        found, arriving, stress = np.zeros_like(moments), np.zeros_like(walls), 0.0
        for sx, sy in ((1, 1), (-1, 1), (1, -1), (-1, -1)):
            modes = np.array([1 + 0 * a, sx * a, sy * b])
            side = walls[0, int(sx < 0), ::sy, None] + 0 * a
            floor = walls[1, int(sy < 0), ::sx, None] + (sy < 0) * sx * a
            stress += (sy < 0) * floor.mean(axis=0) @ (modes[1] * modes[2] * weights)
            for diagonal in range(2 * cells - 1):
                i = np.arange(max(0, diagonal - cells + 1), min(cells, diagonal + 1))
                j = diagonal - i
                source = moments[::sx, ::sy][i, j] @ modes
                centre = (rate * source + across * side[j] + up * floor[i]) / (rate + across + up)
                side[j], floor[i] = 2 * centre - side[j], 2 * centre - floor[i]
                found[::sx, ::sy][i, j] += centre @ (modes * weights).T
            arriving[0, int(sx > 0), ::sy] += side @ (a * weights) / (2 * a @ weights)
            arriving[1, int(sy > 0), ::sx] += floor @ (b * weights) / (2 * b @ weights)
            stress += (sy > 0) * floor.mean(axis=0) @ (modes[1] * modes[2] * weights)
        moments, walls = found, arriving
    return -np.sqrt(2) * stress, np.abs(moments[cells // 2 - 1 : cells // 2 + 1, :, 1].mean(axis=0)).mean() / 2
