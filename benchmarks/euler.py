"""The exact solution of Sod's problem for the Euler equations: a rarefaction, a contact and a shock."""

import numpy as np
from scipy.optimize import brentq


def sod(speed, gamma=3.0, left=(1.0, 1.0), right=(0.125, 0.1)):
    """The fields at x/t = `speed`, and the shock's speed, from two states (density, pressure) at rest."""
    (rho_l, p_l), (rho_r, p_r) = left, right
    sound = np.sqrt(gamma * p_l / rho_l)
    ratio = (gamma - 1) / (gamma + 1)

    def behind_fan(p):
        return 2 * sound / (gamma - 1) * (1 - (p / p_l) ** ((gamma - 1) / (2 * gamma)))

    def behind_shock(p):
        return (p - p_r) * np.sqrt(2 / ((gamma + 1) * rho_r * (p + ratio * p_r)))

    pressure = brentq(lambda p: behind_fan(p) - behind_shock(p), p_r, p_l, xtol=1e-14)
    flow = behind_fan(pressure)
    shocked = rho_r * (pressure + ratio * p_r) / (ratio * pressure + p_r)
    shock = shocked * flow / (shocked - rho_r)
    u = np.clip(2 * (sound + speed) / (gamma + 1), 0, flow)
    rho = rho_l * (1 - (gamma - 1) * u / (2 * sound)) ** (2 / (gamma - 1))
    zones = [speed < flow, speed < shock]
    p = np.select(zones, [p_l * (rho / rho_l) ** gamma, pressure], p_r)
    rho = np.select(zones, [rho, shocked], rho_r)
    return {"rho": rho, "u": np.where(speed < shock, u, 0.0), "T": p / rho}, shock
