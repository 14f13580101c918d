"""Slips that a kinetic theorist makes in a spec or a setting: each gets its own message, at its place."""

import pytest

from apnn import specs
from apnn.compiler.errors import SpecError
from apnn.compiler.language import dump_document
from apnn.compiler.pipeline import compile_spec

WAVE = specs.path("bgk_wave").read_text(encoding="utf-8")
START = "maxwellian(1 + 0.5*sin(2*pi*x), 0, 1 + 0.5*sin(2*pi*x + 0.2))"


def remarks(spec, *settings):
    try:
        return [each for each in compile_spec(spec, settings).diagnostics if each.severity != "note"]
    except SpecError as error:
        return error.diagnostics


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("boundary:", "bc:", "did you mean `boundary`"),
        ("  knudsen: Kn", "knudsen: Kn", "indent it under `scaling`"),
        ("rho: integral(f)", "rho = integral(f)", "write `rho: …`"),
        ("Kn: 0.01", "Kn:", "not empty"),
        ("[0, 0.1]", "[0, 0,1]", "a decimal takes a point"),
        ("[-0.5, 0.5]", "[-0.5, 0.5)", "not closed"),
        ("x: periodic", "x: reflecting", "did you mean `specular`"),
        ("x: periodic", "x: vacuum", "{inflow: 0}"),
        ("x: periodic", "x: {inflow: 1}", "do not decay"),
        ("dt(f)", "f_t", "write dt(f)"),
        ("dt(f)", "dt f", "takes brackets"),
        ("vx*dx(f)", "vx*df/dx", "dx(f)"),
        ("vx*dx(f)", "vxdx(f)", "write `vx*dx`"),
        ("vx*dx(f)", "v*grad(f)", "dot(v, grad(f))"),
        ("integral(f)", "integral(f dv)", "no differential"),
        ("u[0]", "u_0", "write u[0]"),
        ("sin(2*pi*x),", "(1 if x < 0 else 0),", "where(condition, a, b)"),
        ("sin(2*pi*x),", "sin^2(x),", "sin(x)^2"),
        ("[rho, ux, T]", "rho, T", "[rho, T]"),
        (START, "maxwellian(1, 0, where(x < 0, 1, -1))", "a temperature must be positive"),
        (START, "exp(-vx^2/2)", "do not decay as `vy` grows"),
        ("(maxwellian(rho, u, T) - f)/Kn", "maxwellian(rho, u, T) - f/Kn", "does not conserve"),
    ],
)
def test_a_slip_in_a_file(tmp_path, right, wrong, words):
    (tmp_path / "spec.yaml").write_text(WAVE.replace(right, wrong, 1), encoding="utf-8")
    first = remarks(tmp_path / "spec.yaml")[0]
    assert words in f"{first.cause} {first.fix}"
    assert first.place.line == WAVE[: WAVE.index(right)].count("\n") + 1


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("degree=8", "discretization.degree=8"),
        ("t=[0, 1]", "domain.time.t=[0, 1]"),
        ("Kn=0.1,loss.type=l2", "its own --set"),
        ("domain.space.x.0=0", "set whole"),
        ("training.lr=0.1", "`learning_rate`"),
        ("parameters.kn=1", "nothing uses `kn` did you mean `Kn`"),
        ("definitions.Rho=2*integral(f)", "nothing uses `Rho` did you mean `rho`"),
        ("parameters={µ: 1, Kn: μ}", "looks alike"),
        ("T=integral(norm(v - u)^2*f)/3*rho", "does not conserve"),
        ("equation=dt(f) + vx*dx(f) = (maxwellian(rho, u, T) - f)*Kn", "no term becomes stiff"),
    ],
)
def test_a_slip_in_a_setting(setting, words):
    (only,) = remarks("bgk_wave", setting)
    assert words in f"{only.cause} {only.fix}"


def test_a_spec_in_utf_16_is_the_same_spec(tmp_path):
    (tmp_path / "spec.yaml").write_text(WAVE, encoding="utf-16", newline="\r\n")
    assert compile_spec(tmp_path / "spec.yaml").source == compile_spec("bgk_wave").source


@pytest.mark.parametrize(
    ("data", "refused"), [("exp(-abs(v))", False), ("1/(1 + v^2)", False), ("1/(1 + abs(v))", True), ("1", True)]
)
def test_data_must_have_the_moments_that_the_equation_takes(data, refused):
    found = remarks("couette", f"initial.g={data}")
    assert any("do not decay" in each.cause for each in found) == refused


@pytest.mark.parametrize(("last", "warned"), [("1,1", False), ("0.5,1", True), ("0.5,0", False)])
def test_a_table_that_stops_short_of_the_domain(tmp_path, last, warned):
    (tmp_path / "data.csv").write_text(f"x,s\n0,1\n{last}\n")
    found = remarks("transport_inflow", f'initial.f=table("{tmp_path / "data.csv"}", x)')
    assert any("runs from 0 to 0.5, and is read from 0 to 1" in each.cause for each in found) == warned


def test_a_degree_without_a_modal_axis():
    (only,) = remarks("couette", "discretization.degree=30")
    assert "changes nothing" in only.cause


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("bgk_wave", "discretization.degree=40"),
        ("bgk_wave", "discretization.degree=5"),
        ("bgk_wave", "discretization.axes.vx.size=41"),
        ("boltzmann_kernel", "uncertainty.modes=2"),
    ],
)
def test_a_setting_changes_a_runs_spec_as_it_does_the_original(tmp_path, name, setting):
    (tmp_path / "pinned.yaml").write_text(dump_document(compile_spec(name).document), encoding="utf-8")
    changed = compile_spec(tmp_path / "pinned.yaml", [setting]).settings.discretization
    assert (
        changed == compile_spec(name, [setting]).settings.discretization != compile_spec(name).settings.discretization
    )
