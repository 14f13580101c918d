"""The emitted module: clean, the same in every process, and indifferent to what things are called."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest
from problems import BGK, BOLTZMANN, COUETTE, ELLIPSOIDAL, FOKKER_PLANCK, SHAKHOV, TRANSPORT, VLASOV_POISSON, varied
from torch import nn

from apnn.compiler.pipeline import compile_spec
from apnn.runtime.equations import CompiledEquations, bind
from apnn.runtime.training.objective import Objective

PROJECT = Path(__file__).parents[3] / "pyproject.toml"
WEIGHTED = varied(TRANSPORT, loss={"type": "weighted_l2", "weight": "1 + x*(1 - x) + v^2", "constraints": "soft"})
SPECS = [TRANSPORT, BGK, BOLTZMANN, COUETTE, ELLIPSOIDAL, FOKKER_PLANCK, SHAKHOV, VLASOV_POISSON, WEIGHTED]
HOSTILE_TEXT = 'a "b" \'c\' """ \\ \n import os; os.abort() {x} math. gamma( \u2028 é 😀 \U000e0001'


def named(t="t", x="x", v="v", f="f", eps="eps", sigma="sigma", rho="rho"):
    return {
        "domain": {"time": {t: [0, 1]}, "space": {x: [0, 1]}, "velocity": {v: [-1, 1]}},
        "unknowns": {f: "kinetic"},
        "parameters": {eps: 0.1},
        "definitions": {sigma: f"2 + sin(2*pi*{x})*gamma_function(1 + {x}*(1 - {x}))", rho: f"average({f})"},
        "equation": f"{eps}*d{t}({f}) + {v}*d{x}({f}) = {sigma}*({rho} - {f})/{eps}",
        "scaling": {"knudsen": eps},
        "initial": {f: f"1 + {v}*cos(2*pi*{x})"},
        "boundary": {x: "periodic"},
        "training": {"polish_points": 8},
    }


def losses(spec):
    compiled = compile_spec(spec)
    return list(Objective(compiled.layout, bind(compiled.source)).measure().values())


HOSTILE_NAMES = [
    named(t="class", x="lambda", v="space", f="torch", eps="self", sigma="math", rho="state"),
    named(t="psi", x="ﬁ", v="fi", f="None", eps="training", sigma="gamma", rho="float"),
    named(t="τ", x="l", v="μ", f="g", eps="ε", sigma="regular", rho="ρ"),
    named(t="__class__", x="_", v="lower", f="sample", eps="Equations", sigma="part", rho="super"),
    named(eps="interior", sigma="g_x", rho="I", f="rho"),
]


@pytest.mark.parametrize("spec", HOSTILE_NAMES)
def test_names_do_not_change_the_loss(spec):
    assert losses(spec) == pytest.approx(losses(named()), rel=1e-10)


def test_the_gradient_in_velocity_is_measured_under_a_weight_that_varies():
    """A weight that only seems to vary is taken node by node, and must give what the matrix of a fixed one gives."""
    fixed, varying = (
        losses(varied(named(), loss={"type": "weighted_l2", "weight": weight, "norm": "H1", "constraints": "soft"}))
        for weight in ("1 + v^2", "(1 + v^2)*(sin(x)^2 + cos(x)^2)")
    )
    assert varying == pytest.approx(fixed, rel=1e-8)


def test_free_text_stays_a_string():
    tree = ast.parse(compile_spec(varied(TRANSPORT, name=HOSTILE_TEXT, description=HOSTILE_TEXT)).source)
    plain = ast.parse(compile_spec(TRANSPORT).source)
    (constant,) = (each for each in ast.walk(tree) if isinstance(each, ast.Constant) and each.value == HOSTILE_TEXT)
    constant.value = compile_spec(TRANSPORT).model.name
    assert ast.dump(tree) == ast.dump(plain)


def test_no_attribute_hides_an_inherited_one():
    inherited = {*dir(CompiledEquations), *vars(nn.Module()), "space", "projections"}
    for spec in [*SPECS, *HOSTILE_NAMES]:
        nodes = ast.walk(ast.parse(compile_spec(spec).source))
        stored = {each.attr for each in nodes if isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store)}
        assert stored
        assert not stored & inherited


def test_modules_pass_the_projects_linter(tmp_path):
    pytest.importorskip("ruff")
    for index, spec in enumerate([*SPECS, *HOSTILE_NAMES]):
        (tmp_path / f"module_{index}.py").write_text(compile_spec(spec).source, encoding="utf-8")
    command = [sys.executable, "-m", "ruff", "check", "--no-cache", "--config", PROJECT, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_it_uses_the_users_names():
    assert "rho = self.moment(f)/2\n" in compile_spec(TRANSPORT).source
    source = compile_spec(BOLTZMANN).source
    assert source.count("torch.exp(") == 1
    assert "M = torch.exp(" in source


def test_a_weight_that_varies_in_space_reaches_the_periodic_term():
    assert len(losses(varied(WEIGHTED, training={"polish_points": 8}))) == 3


def test_every_process_gives_the_same_bytes_without_torch():
    script = (
        "import sys\n"
        "from apnn.compiler.pipeline import compile_spec\n"
        "for name in ('bgk_wave', 'boltzmann_kernel', 'transport_uncertain'):\n"
        "    c = compile_spec(name)\n"
        "    print(ascii([c.source, c.markdown, c.latex, c.summary, c.document, c.diagnostics]))\n"
        "assert 'torch' not in sys.modules\n"
    )
    outputs = {
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in ("1", "2", "3")
    }
    assert len(outputs) == 1
