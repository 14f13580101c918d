"""Derives every setting that the spec leaves open, from the structure of the problem."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from apnn.compiler.analysis.resolution import discretize
from apnn.compiler.derivation.system import System
from apnn.compiler.settings import Network, Settings, Training

MOST_HARMONICS = 8


def choose_settings(system: System) -> Settings:
    structure = system.structure
    document = structure.model.document
    network = replace(_network(system), **document.get("network", {}))
    discretization = discretize(structure, document.get("discretization", {}))
    training = replace(_training(system, network), **document.get("training", {}))
    return Settings(network, discretization, training)


def _network(system: System) -> Network:
    structure = system.structure
    model = structure.model
    separable = len(model.space) > 1
    harmonics = {}
    for interval in model.space:
        if structure.is_periodic(interval.coordinate) and system.loss.constraints == "auto":
            present = np.flatnonzero(structure.spectra[interval.coordinate] > 0.05)
            harmonics[interval.coordinate.label] = int(np.clip(present[-1] if present.size else 1, 1, MOST_HARMONICS))
    rate = max((each.split.collision.rate for each in system.micro_macro.values()), default=0.0)
    return Network(
        type="separable" if separable else "mlp",
        ansatz="split" if system.micro_macro else "unsplit",
        width=32 if separable else 48,
        depth=2 if separable else 3,
        features=160 if separable else 256,
        harmonics=harmonics,
        collision_rate=float(f"{rate:.3g}"),
    )


def _training(system: System, network: Network) -> Training:
    return Training(
        optimizer="soap",
        learning_rate=1e-2,
        precision="float32",
        points=256,
        polish=0.6,
        polish_points=8 * network.features,
        steps=3000,
    )
