"""Derives every setting that the spec leaves open, from the structure of the problem."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from apnn.compiler.analysis.resolution import discretize, has_walls
from apnn.compiler.decimals import rounded
from apnn.compiler.derivation.shocks import has_thin_shocks
from apnn.compiler.derivation.system import System
from apnn.compiler.graph import coordinates
from apnn.compiler.model import Interval
from apnn.compiler.settings import Discretization, Network, Settings, Training

MOST_HARMONICS = 48
TIME_HARMONICS = 6
FRONT_HARMONICS = 6
WALL_LAYER = 1e-4  # of the distance between the walls
STEP_ENTRIES = 500_000  # numbers that the heads give in one step; beyond it fewer points and more steps do better


def choose_settings(system: System) -> Settings:
    structure = system.structure
    document = structure.model.document
    discretization = discretize(structure, system.fronts, document.get("discretization", {}))
    given = document.get("network", {})
    network = _network(system, given.get("type", _best_body(system)))
    merged = {"harmonics": network.harmonics | given.get("harmonics", {}), "fronts": network.fronts}
    training = replace(_training(system, network, discretization), **document.get("training", {}))
    return Settings(replace(network, **given | merged), discretization, training)


def _best_body(system: System) -> Literal["mlp", "separable"]:
    """Waves that move apart from a front are no short sum of products, and nor is a layer whose width ranges."""
    parameters = system.structure.model.parameters.values()
    ranging = any(each.kind == "range" and each.symbol == system.structure.model.knudsen for each in parameters)
    return "mlp" if ranging or any(front.moves for front in system.fronts) else "separable"


def _has_many_inputs(system: System) -> bool:
    """Whether random variables are inputs of the network, so that its hidden layers have much to learn."""
    uncertainty = system.structure.model.uncertainty
    return uncertainty is not None and uncertainty.method == "sampling"


def _network(system: System, kind: Literal["mlp", "separable"]) -> Network:
    structure = system.structure
    model = structure.model
    rate = max((each.split.collision.rate for each in system.micro_macro.values()), default=structure.exchange.rate)
    separable, curved = kind == "separable", any(front.curved for front in system.fronts)
    dense_features = 256 if curved else 128
    return Network(
        type=kind,
        ansatz="split" if system.micro_macro else "unsplit",
        width=32 if separable else 64 if curved else 48,
        depth=2 if separable else 3,
        features=dense_features if not separable else 96 if _has_many_inputs(system) else 48,
        most_features=2400,
        harmonics={interval.coordinate.label: _harmonics(system, interval) for interval in model.extent},
        collision_rate=rounded(rate, 3),
        wall_layers={
            interval.coordinate.label: rounded(WALL_LAYER * interval.length, 1)
            for interval in model.space
            if has_walls(structure, interval.coordinate)
        },
        fronts=tuple(front.shape for front in system.fronts),
        front_harmonics=FRONT_HARMONICS,
    )


def _harmonics(system: System, interval: Interval) -> int:
    """Twice the waves that the data have along a coordinate, and a few more; fronts have their own."""
    structure = system.structure
    if interval is structure.model.time:
        return 1 if system.fronts else TIME_HARMONICS
    if any(interval.coordinate in coordinates(front.distance) for front in system.fronts):
        return 2
    present = np.flatnonzero(structure.spectra[interval.coordinate] > 0.05)
    waves = 2 * (int(present[-1]) if present.size else 0) + 2
    periodic = structure.is_periodic(interval.coordinate) and system.loss.constraints == "auto"
    return min(waves if periodic else 2 * waves, MOST_HARMONICS)


def _training(system: System, network: Network, discretization: Discretization) -> Training:
    derivatives = 2 + len(system.structure.model.space)
    derivatives *= derivatives // 2 + 1 if system.loss.norm == "H1" else 1
    entries = (
        derivatives * discretization.size * discretization.random_nodes ** len(system.structure.model.random_variables)
    )
    most_points = 128 if network.type == "mlp" and entries > 300 else 256
    return Training(
        optimizer="soap",
        learning_rate=1e-2,
        precision="float32",
        points=int(np.clip(2 ** round(math.log2(max(1, STEP_ENTRIES // entries))), 64, most_points)),
        adaptive=has_thin_shocks(system.structure, system.micro_macro.values(), system.fronts),
        polish=0.0 if network.type == "mlp" else 0.35 if _has_many_inputs(system) else 0.8,
        polish_points=4096 if system.fronts else 1024,
        points_per_feature=5,
        steps=4000,
        tolerance=1e-4,
    )
