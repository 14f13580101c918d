"""Solutions that are known in closed form, and the command line run in this process."""

import time
from dataclasses import dataclass

import apnn
from apnn import cli
from apnn.runtime.results.record import Record
from apnn.runtime.results.snapshot import take_snapshot
from apnn.runtime.results.solution import Solution
from apnn.runtime.state import State

QUICK = {"network": {"width": 8, "features": 12}, "training": {"points": 32, "polish": 0}}
# rho = 1 + exp(−4π²t/3) cos(2πx)/2, up to terms of order eps².
DIFFUSION = {"extends": "transport_periodic", "parameters": {"eps": 1e-6}, "definitions": {"sigma": 1}}
DIFFUSED = "1 + 0.5*exp(-4*pi^2*t/3)*cos(2*pi*x)"


@dataclass
class Formula:
    """An approximation whose variables are given functions of the coordinates. Remainders are zero."""

    fields: object
    remainders: dict

    def state(self, at, derivatives):
        def variables(at):
            like = next(iter(at.values()))
            return self.fields(**at) | {name: like.new_zeros(1, 1, size) for name, size in self.remainders.items()}

        return State.of(variables, at)

    def narrowed(self, moments):
        return self


def known(spec, fields):
    """The solution of `spec` whose fluid variables are `fields(t=…, x=…)`, and which is in equilibrium."""
    problem = apnn.compile(spec)
    compiled, equations = problem.compiled, problem.equations()
    remainders = {each.name: equations.space.size for each in compiled.layout.variables if each.role == "remainder"}
    record = Record(problem.name, "network", True, "known", {}, 0.0, {}, {}, {})
    return Solution(compiled, equations, Formula(fields, remainders), record, take_snapshot(compiled))


def command(capsys, *arguments):
    """The exit status, standard output and standard error."""
    capsys.readouterr()
    status = cli.run(cli.APNN, "apnn", list(map(str, arguments)), time.monotonic())
    return status, *capsys.readouterr()
