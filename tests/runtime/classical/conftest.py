import pytest
import torch

from apnn.compiler.pipeline import compile_spec
from apnn.runtime.classical import solve_reference
from apnn.runtime.functionals import output_state


class Solved:
    """A reference solution whose outputs are read at coordinates that broadcast against each other."""

    def __init__(self, spec, *settings, **options):
        self.messages = []
        self.reference = solve_reference(
            lambda more: compile_spec(spec, [*settings, *more]), callback=self.messages.append, **options
        )
        self.solution = self.reference.approximation
        self.layout, self.equations = self.solution.layout, self.solution.equations

    def state(self, nodes=None, **at):
        columns = torch.broadcast_tensors(*(torch.as_tensor(each, dtype=torch.float64) for each in at.values()))
        points = {name: column.reshape(-1, 1, 1) for name, column in zip(at, columns, strict=True)}
        return output_state(self.layout, self.equations, self.solution.state, points | (nodes or {}))

    def __call__(self, **at):
        """The outputs, or their statistics where the random variables are not given."""
        if set(self.layout.random) <= set(at):
            return {name: each.flatten().numpy() for name, each in self.equations.outputs(self.state(**at)).items()}
        nodes, weights = self.solution.random_rule()
        results = {}
        for name, values in self.equations.outputs(self.state(nodes, **at)).items():
            mean = values[..., 0] @ weights
            results[f"{name}_mean"] = mean.numpy()
            results[f"{name}_std"] = ((values[..., 0] - mean[:, None]) ** 2 @ weights).sqrt().numpy()
        return results


@pytest.fixture(scope="session")
def solved():
    return Solved


@pytest.fixture
def slab():
    """A spec of transport in 0 < x < 1, with the sections given."""

    def spec(steady=False, **sections):
        domain = {"space": {"x": [0, 1]}, "velocity": {"v": [-1, 1]}} | ({} if steady else {"time": {"t": [0, 1]}})
        definitions = {"rho": "average(f)"} | sections.pop("definitions", {})
        common = {"domain": domain, "definitions": definitions, "boundary": {"x": "periodic"}, "outputs": ["rho"]}
        return common | sections

    return spec
