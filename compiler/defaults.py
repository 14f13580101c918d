"""Derives every setting that the spec leaves open, from the structure of the problem."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from apnn.compiler.analysis.resolution import discretize
from apnn.compiler.derivation.system import System
from apnn.compiler.settings import Discretization, Network, Settings, Training

MOST_HARMONICS = 24
STEP_ENTRIES = 500_000  # numbers that the heads give in one step; beyond it fewer points and more steps do better


def choose_settings(system: System) -> Settings:
    structure = system.structure
    document = structure.model.document
    discretization = discretize(structure, document.get("discretization", {}))
    given = document.get("network", {})
    network = _network(system, given.get("type", "separable"))
    network = replace(network, **given | {"harmonics": network.harmonics | given.get("harmonics", {})})
    training = replace(_training(system, discretization), **document.get("training", {}))
    return Settings(network, discretization, training)


def _sampled(system: System) -> bool:
    """Whether random variables are inputs of the network. Its hidden layers then have much to learn."""
    uncertainty = system.structure.model.uncertainty
    return uncertainty is not None and uncertainty.method == "sampling"


def _network(system: System, kind: Literal["mlp", "separable"]) -> Network:
    structure = system.structure
    model = structure.model
    harmonics = {}
    for interval in model.space:
        if structure.is_periodic(interval.coordinate) and system.loss.constraints == "auto":
            present = np.flatnonzero(structure.spectra[interval.coordinate] > 0.05)
            highest = present[-1] if present.size else 0
            harmonics[interval.coordinate.label] = int(min(2 * highest + 2, MOST_HARMONICS))
    rate = max((each.split.collision.rate for each in system.micro_macro.values()), default=0.0)
    return Network(
        type=kind,
        ansatz="split" if system.micro_macro else "unsplit",
        width=32 if kind == "separable" else 48,
        depth=2 if kind == "separable" else 3,
        features=(96 if _sampled(system) else 48) if kind == "separable" else 128,
        most_features=1600,
        harmonics=harmonics,
        collision_rate=float(f"{rate:.3g}"),
    )


def _training(system: System, discretization: Discretization) -> Training:
    derivatives = 2 + len(system.structure.model.space)
    derivatives *= derivatives // 2 + 1 if system.loss.norm == "H1" else 1
    entries = (
        derivatives
        * len(discretization.indices())
        * discretization.random_nodes ** len(system.structure.model.random_variables)
    )
    return Training(
        optimizer="soap",
        learning_rate=1e-2,
        precision="float32",
        points=int(np.clip(2 ** round(math.log2(STEP_ENTRIES / entries)), 64, 256)),
        polish=0.3 if _sampled(system) else 0.8,
        polish_points=1024,
        points_per_feature=5,
        steps=4000,
        tolerance=1e-4,
    )
