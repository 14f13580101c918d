import pytest
import torch
from problems import varied
from solutions import DIFFUSION

import apnn
from apnn.runtime.network.ansatz import Ansatz
from apnn.runtime.network.readout import Readout
from apnn.runtime.random_space import RandomSpace

RANDOM = {"variables": {"z": {"distribution": "uniform", "range": [0, 1]}}, "method": "galerkin", "modes": 3}
SPECS = {
    "four branches": "bgk_box",
    "one branch and two gates": {"extends": "bgk_relaxation", "parameters": {"Kn": 0.01}},
    "steady": "couette",
    "one network": DIFFUSION | {"network": {"type": "mlp"}},
    "chaos": varied(DIFFUSION, uncertainty=RANDOM, definitions={"sigma": "1 + z"}),
}


@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
def test_it_gives_the_values_and_derivatives_of_the_network_in_training(spec):
    problem = apnn.compile(spec)
    layout, equations = problem.compiled.layout, problem.equations()
    random = RandomSpace(layout)
    ansatz = Ansatz(layout, equations, random.modes, seed=0)
    if layout.settings.network.type == "separable":  # as growth does, with factors and whole features repeated
        ansatz.widen([each.detach()[:, torch.randint(4, (150,))] for each in ansatz.body.factors])
    ansatz.requires_grad_(False)
    for head in ansatz.heads:
        head.weight.normal_(std=0.01)
    at = {each.name: torch.empty(700, 1, 1).double().uniform_(each.lower, each.upper) for each in layout.inputs}
    at |= random.nodes
    points = ansatz.prepare(equations, at, [(layout.inputs[-1].name,) * 2], random.polynomials(at))
    wanted, found = ansatz(points), Readout(ansatz)(points)
    for variable in layout.variables:
        for along in points.indices:
            torch.testing.assert_close(
                found(variable.name, *along), wanted(variable.name, *along), rtol=1e-9, atol=1e-9
            )
