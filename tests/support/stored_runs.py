"""Small run folders that are kept in Git, with the numbers that they gave when they were saved.

Run this file to save those named, or all. Saving one anew is right only while no release has its `FORMAT`.
"""

import json
import sys
from pathlib import Path

import apnn

HOME = Path(__file__).parents[1] / "stored"
VALUES = "values.json"
POINTS = 16
TINY = {"network.width": 3, "network.features": 3, "training.points": 32, "training.polish": 0}
TINY |= {"training.learning_rate": 0.1}  # so that a few steps make the network count in the outputs

UNCERTAIN = {
    "extends": "transport_periodic",
    "parameters": {"eps": 0.03},  # with data away from equilibrium, this makes an initial layer
    "definitions": {"sigma": "1 + 0.3*z"},
    "initial": {"f": "1 + (0.5 + 0.2*v)*cos(2*pi*x)"},
    "uncertainty": {
        "variables": {"z": {"distribution": "uniform", "range": [-1, 1]}},
        "method": "galerkin",
        "modes": 3,
    },
    "discretization": {"degree": 3},
}

SOLVERS = {
    "front": lambda: apnn.solve("sod", set=TINY | {"discretization.degree": 6}, steps=30),
    "uncertain": lambda: apnn.solve(UNCERTAIN, set=TINY, steps=30),
    "walls": lambda: apnn.solve("transport_inflow", set=TINY | {"discretization.axes.v.size": 8}, steps=30),
    "gas": lambda: apnn.solve("bgk_wave", set=TINY | {"discretization.degree": 4}, steps=30),
    "steady": lambda: apnn.solve("couette", set=TINY, steps=30),
    "family": lambda: apnn.solve("transport_family", set=TINY | {"discretization.degree": 3}, steps=30),
    "classical": lambda: apnn.reference("goldstein_taylor", tolerance=0.01),
}


def values(solution, points):
    """The outputs and the distribution functions."""
    return {name: each.tolist() for name, each in solution.evaluate(points).items()}


if __name__ == "__main__":
    for name in sys.argv[1:] or SOLVERS:
        solution = SOLVERS[name]()
        solution.save(HOME / name, force=True)
        names = solution.domain.inputs + solution.domain.names("velocity")
        points = {name: each.tolist() for name, each in solution.domain.scatter(names, POINTS).items()}
        (HOME / name / VALUES).write_text(json.dumps({"points": points, "values": values(solution, points)}) + "\n")
