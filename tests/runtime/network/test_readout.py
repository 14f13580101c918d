import pytest
import torch
from problems import varied
from solutions import DIFFUSION

import apnn
from apnn.runtime.moments import moments_read
from apnn.runtime.network.ansatz import Ansatz
from apnn.runtime.network.readout import Readout
from apnn.runtime.network.trained import TrainedNetwork
from apnn.runtime.random_space import RandomSpace
from apnn.runtime.results import outputs
from apnn.runtime.results.record import Record
from apnn.runtime.results.snapshot import take_snapshot
from apnn.runtime.results.solution import Solution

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
    wanted, found = ansatz(points), Readout(ansatz, {})(points)
    for variable in layout.variables:
        for along in points.indices:
            torch.testing.assert_close(
                found(variable.name, *along), wanted(variable.name, *along), rtol=1e-9, atol=1e-9
            )


BOX = {"extends": "bgk_square", "parameters": {"Kn": 1}, "discretization": {"degree": 5}}
READINGS = {
    "moments of a whole distribution": (BOX | {"network": {"ansatz": "unsplit"}}, "integral((vx - ux)^3*f)", {"f"}),
    "a moment of a remainder, and its slope": (BOX | {"network": {"ansatz": "split"}}, "dx(integral(vx^3*f))", {"g"}),
    "a moment under chaos": (SPECS["chaos"], "average(v*f)", {"g"}),
    "a moment in a functional": (DIFFUSION, "at(average(v*f), x, 0.3)", {"g"}),
    "the distribution": (BOX | {"network": {"ansatz": "unsplit"}}, "f", set()),
    "a moment and a function of the values": (DIFFUSION, "average(v*f) + average(sign(f - 1))", set()),
}


@pytest.mark.parametrize(("spec", "output", "narrowed"), READINGS.values(), ids=READINGS)
def test_many_points_give_what_few_do(spec, output, narrowed, monkeypatch):
    """Many are evaluated with heads that give just the moments which the outputs read."""
    problem = apnn.compile(spec, set={"network.features": 6})
    compiled, equations = problem.compiled, problem.equations()
    ansatz = Ansatz(compiled.layout, equations, RandomSpace(compiled.layout).modes, seed=0).requires_grad_(False)
    for head in ansatz.heads:
        head.weight.normal_(std=0.01, generator=torch.Generator().manual_seed(0))
    network = TrainedNetwork(compiled.layout, equations, ansatz.state_dict())
    record = Record("", "network", True, "", {}, 0.0, {}, {}, {})
    solution = Solution(compiled, equations, network, record, take_snapshot(compiled)).with_outputs(wanted=output)
    assert moments_read(solution.compiled.layout, solution.equations).keys() == narrowed
    at = solution.domain.scatter(solution.domain.inputs + solution.domain.names("velocity"), 100)
    few = solution.evaluate(at, outputs="wanted")
    monkeypatch.setattr(outputs, "CHUNK_POINTS", 9)
    torch.testing.assert_close(solution.evaluate(at, outputs="wanted"), few, rtol=1e-10, atol=1e-13)


def test_an_average_over_space_is_read_at_a_single_time():
    spec = varied(DIFFUSION, definitions={"mass": "average(rho, x)"}, outputs=["mass"])
    solution = apnn.solve(spec, steps=1, device="cpu")
    assert solution.evaluate(t=0.05)["mass"] == pytest.approx(solution.evaluate(t=[0.01, 0.05])["mass"][1])
