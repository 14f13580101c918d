"""The baseline: transport_periodic and bgk_wave in stock DeepXDE, with no code of apnn.

An FNN of (t, x, v) has periodicity and the initial data built in, and a Gauss rule gives the moments. Adam and then
L-BFGS train it in float64 until the time is up. The outputs at the points of a table are written as CSV.
"""

from __future__ import annotations

import argparse
import os
import time
from pathlib import Path

os.environ["DDE_BACKEND"] = "pytorch"
os.environ["CUDA_VISIBLE_DEVICES"] = ""  # DeepXDE takes any GPU that it sees, and the comparison is on processors

import deepxde as dde
import numpy as np
import torch
from torch import Tensor

END = 0.1  # of time, in both problems
POINTS = 256  # in (t, x); each has every velocity node
HIDDEN = [32, 32, 32]
ADAM_SHARE = 0.15
LOSS_SCALE = 1e8  # torch's L-BFGS drops curvature pairs below a fixed 1e-10, and would stall on a small loss
CLOSING_SECONDS = 1.0  # for the last steps, the outputs and the exit


class Transport:
    """eps f_t + v f_x = sigma (rho − f)/eps, times eps. Rows are (t, x, v), with v running fastest."""

    lower, speed, unknowns = 0.0, 1.0, 1

    def __init__(self, eps: float) -> None:
        self.eps = eps
        self.nodes, weights = np.polynomial.legendre.leggauss(8)
        self.weights = torch.tensor(weights / 2)

    def ansatz(self, rows: Tensor, network: Tensor) -> Tensor:
        t, x, _ = torch.split(rows, 1, dim=1)
        return 1 + 0.5 * torch.cos(2 * np.pi * x) + t * network

    def outputs(self, f: Tensor) -> dict[str, Tensor]:
        """(points × nodes, 1) → (points,)"""
        return {"rho": f.reshape(-1, len(self.nodes)) @ self.weights}

    def residual(self, rows: Tensor, f: Tensor) -> list[Tensor]:
        _, x, v = torch.split(rows, 1, dim=1)
        rho = self.outputs(f)["rho"].repeat_interleave(len(self.nodes))[:, None]
        f_t, f_x = (dde.grad.jacobian(f, rows, j=j) for j in (0, 1))
        return [self.eps**2 * f_t + self.eps * v * f_x - (1 + 0.5 * torch.sin(2 * np.pi * x)) * (rho - f)]


class Bgk:
    """Chu's reduction to one velocity: g = ∫ f and h = ∫ (vy² + vz²) f/2 over vy and vz, with equilibria M and T M."""

    lower, speed, unknowns = -0.5, 3.0, 2

    def __init__(self, knudsen: float) -> None:
        self.knudsen = knudsen
        self.nodes, weights = np.polynomial.hermite_e.hermegauss(16)
        self.weights = torch.tensor(weights * np.exp(self.nodes**2 / 2))

    @staticmethod
    def equilibrium(v: Tensor, rho: Tensor, u: Tensor | float, temperature: Tensor) -> Tensor:
        g = rho * torch.exp(-((v - u) ** 2) / (2 * temperature)) / torch.sqrt(2 * np.pi * temperature)
        return torch.cat([g, temperature * g], dim=1)

    def ansatz(self, rows: Tensor, network: Tensor) -> Tensor:
        t, x, v = torch.split(rows, 1, dim=1)
        rho, temperature = (1 + 0.5 * torch.sin(2 * np.pi * x + phase) for phase in (0, 0.2))
        # The envelope keeps the tails, which weigh on T, from being noise.
        return self.equilibrium(v, rho, 0.0, temperature) + t * torch.exp(-(v**2) / 4) * network

    def outputs(self, f: Tensor) -> dict[str, Tensor]:
        """(points × nodes, 2) → (points,)"""
        v = torch.tensor(self.nodes)
        g, h = f.reshape(-1, len(v), 2).unbind(2)
        rho = g @ self.weights
        u = (v * g) @ self.weights / rho
        return {"rho": rho, "ux": u, "T": ((v**2 * g + 2 * h) @ self.weights / rho - u**2) / 3}

    def residual(self, rows: Tensor, f: Tensor) -> list[Tensor]:
        v = rows[:, 2:]
        rho, u, temperature = (each.repeat_interleave(len(self.nodes))[:, None] for each in self.outputs(f).values())
        collisions = (self.equilibrium(v, rho, u, temperature.clamp(min=0.05)) - f) / self.knudsen
        streaming = [dde.grad.jacobian(f, rows, i, 0) + v * dde.grad.jacobian(f, rows, i, 1) for i in (0, 1)]
        weight = min(1.0, self.knudsen) * (1 + v**2 / 2)
        return [weight * (streaming[i] - collisions[:, i : i + 1]) for i in (0, 1)]


PROBLEMS: dict[str, type[Transport | Bgk]] = {"transport_periodic": Transport, "bgk_wave": Bgk}


def with_nodes(points: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """(points, 2) → (points × nodes, 3)"""
    return np.column_stack([points.repeat(len(nodes), axis=0), np.tile(nodes, len(points))])


def train(problem: Transport | Bgk, deadline: float) -> dde.Model:
    def features(rows: Tensor) -> Tensor:
        t, x, v = torch.split(rows, 1, dim=1)
        return torch.cat([2 * t / END - 1, torch.sin(2 * np.pi * x), torch.cos(2 * np.pi * x), v / problem.speed], 1)

    lower, upper = [0, problem.lower], [END, problem.lower + 1]
    anchors = with_nodes(dde.geometry.Rectangle(lower, upper).random_points(POINTS, "Hammersley"), problem.nodes)
    box = dde.geometry.Cuboid([*lower, problem.nodes[0]], [*upper, problem.nodes[-1]])
    network = dde.nn.FNN([4, *HIDDEN, problem.unknowns], "tanh", "Glorot normal")
    network.apply_feature_transform(features)
    network.apply_output_transform(problem.ansatz)
    model = dde.Model(dde.data.PDE(box, problem.residual, [], anchors=anchors), network)

    def timer(share: float) -> list[dde.callbacks.Timer]:
        return [dde.callbacks.Timer(share * (deadline - time.monotonic()) / 60)]

    model.compile("adam", lr=3e-3)
    model.train(iterations=10**9, callbacks=timer(ADAM_SHARE))
    dde.optimizers.set_LBFGS_options(maxcor=100, gtol=0, maxiter=10**9)
    dde.optimizers.LBFGS_options.update(iter_per_step=25, fun_per_step=50)  # the clock is read between steps
    model.compile("L-BFGS", loss_weights=[LOSS_SCALE] * problem.unknowns)
    model.train(callbacks=timer(1))
    return model


def main() -> None:
    started = time.monotonic() - time.process_time()  # the imports count too
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", choices=PROBLEMS)
    parser.add_argument("--set", required=True, help="the Knudsen number, as in eps=0.01")
    parser.add_argument("--time", type=float, required=True, help="seconds for the whole process")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--at", type=Path, required=True, help="a table whose first columns are t and x")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    dde.config.set_default_float("float64")
    dde.config.set_random_seed(options.seed)
    problem = PROBLEMS[options.problem](float(options.set.partition("=")[2]))
    model = train(problem, started + options.time - CLOSING_SECONDS)
    points = np.loadtxt(options.at, delimiter=",", skiprows=1, usecols=(0, 1))
    outputs = problem.outputs(torch.tensor(model.predict(with_nodes(points, problem.nodes))))
    np.savetxt(options.out, np.column_stack([*outputs.values()]), delimiter=",", header=",".join(outputs), comments="")


if __name__ == "__main__":
    main()
