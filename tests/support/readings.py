"""Synthetic readings for inverse problems."""

import numpy as np
from problems import varied

QUICK = {
    "network": {"width": 12, "features": 24, "most_features": 100},
    "training": {"points": 64, "polish_points": 512},
}


def with_readings(spec, folder, columns, **more):
    file = folder / "readings.csv"
    np.savetxt(file, np.transpose(list(columns.values())), delimiter=",", header=",".join(columns), comments="")
    return varied(spec, observations={"file": str(file), **more})


def noisy(values, noise):
    return values + noise * np.random.default_rng(1).standard_normal(len(values))
