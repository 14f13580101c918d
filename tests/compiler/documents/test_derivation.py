"""The derivation says what was derived, and a user's text stays text in it."""

import re
import shutil
import subprocess

import pytest
from problems import BGK, BOLTZMANN, COUETTE, FOKKER_PLANCK, SHAKHOV, TRANSPORT, VLASOV_POISSON, varied

from apnn.compiler.documents.written import Written
from apnn.compiler.language import read_model
from apnn.compiler.pipeline import compile_spec

TEXT = r"50% $x$ & #1 _a_ {b} ~ ^ \input{secret} <script>alert(1)</script> [a](b) `c` é ε 漢 😀" + "\n\n# head"
HOSTILE = varied(TRANSPORT, name=TEXT, description=TEXT, parameters={"漢_é__1": 1, "_": 2, "ρ2": 3})
DIFFUSIVE = varied(
    BOLTZMANN,
    scaling={"regime": "diffusive"},
    parameters={"eps": 0.01},
    equation="eps*dt(h) + v1*dx(h) = linearized_boltzmann(h, B)/eps",
    initial={"h": "sin(x)*v2*M"},
)


def bare(latex):
    """Without spacing and grouping."""
    return re.sub(r"\\left|\\right|\\,|\\mathcal|[{}\s]", "", latex)


@pytest.mark.parametrize(
    ("spec", "formulas"),
    [
        (
            TRANSPORT,
            [
                r"\varepsilon \partial_t f + v \partial_x f = \frac{\sigma (\rho - f)}{\varepsilon}",
                r"g = -\frac{v \partial_x \rho}{\sigma}",
                r"\partial_t \rho - \partial_x (\frac{\partial_x \rho}{3 \sigma}) = 0",
            ],
        ),
        (BGK, [r"v_x \partial_x g = -g", r"\partial_t (\rho u_x) + \partial_x (\rho u_x^2 + \rho T) = 0", "w = 1 +"]),
        (SHAKHOV, ["= DQ(g)"]),
        ({"extends": "heat_flow"}, [r"\operatorname{average}_x (\rho) = 1"]),
        ({"extends": "transport_2d"}, ["$v$ on the unit circle"]),
        (
            {"extends": "boltzmann_torus"},
            [
                r"\varepsilon \partial_t g + (I - \Pi) v \cdot \nabla_x E"
                r" + \varepsilon (I - \Pi) v \cdot \nabla_x g = Q(g)",
                r"\partial_t u_1 + \partial_{x_1} (\frac{\sqrt{6} T}{3} + \rho) = 0",
                r"\sum_{k=1}^K \mathbb{E}[\psi_i \psi_k Q](g^k)",
                r"\sum_{i=1}^K i^{2q}",
                r"\nabla_v d",
                "(56)",
                "(14) holds",
            ],
        ),
        (DIFFUSIVE, [r"\nabla_x \cdot u = 0", r"\nu = -\langle A, L^{-1} A \rangle", "Boussinesq"]),
        (varied(TRANSPORT, loss={"constraints": "soft", "terms": {"initial": 7}}), [r"$7 \int \|d^{\mathrm{ini}}\|^2"]),
    ],
)
def test_both_renderings_hold_the_formulas(spec, formulas):
    compiled = compile_spec(spec)
    for text in (compiled.markdown, compiled.latex):
        assert [formula for formula in formulas if bare(formula) not in bare(text)] == []


@pytest.mark.parametrize(
    ("written", "latex"),
    [
        ("a/b*c", r"\frac{a c}{b}"),
        ("a - (b - c)", "a - (b - c)"),
        ("2*3*-a", r"2 \cdot 3 (-a)"),
        ("-a^2^b", "-a^2^b"),
        ("dx(a*b)*c", r"\partial_x (a b) c"),
        ("integral(a + f')", r"\int (a + f') \mathrm{d}v'"),
        ("average(f)", r"\frac{1}{2} \int f \mathrm{d}v"),
        ("average(f, x)", r"\operatorname{average}_x (f)"),
        ("1e-8^2", "(10^-8)^2"),
    ],
)
def test_what_was_written_keeps_its_meaning(written, latex):
    assert bare(Written(read_model(TRANSPORT))(written)) == bare(latex)


def test_free_text_is_escaped():
    compiled = compile_spec(HOSTILE)
    assert r"\input" not in compiled.latex
    assert compiled.latex.isascii()
    title, _, description, *_ = compiled.markdown.splitlines()
    assert title == f"# {description}"
    assert not re.search(r"[<>$`\[\]_#]", re.sub(r"\\.", "", description))
    assert compiled.summary.splitlines()[1].startswith("  problem")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdfLaTeX")
@pytest.mark.parametrize("spec", [HOSTILE, SHAKHOV, DIFFUSIVE, COUETTE, FOKKER_PLANCK, VLASOV_POISSON])
def test_the_latex_compiles(spec, tmp_path):
    (tmp_path / "derivation.tex").write_text(compile_spec(spec).latex)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "derivation.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-800:]


def test_the_summary_names_what_was_found():
    rows = dict(line.split(maxsplit=1) for line in compile_spec(BGK).summary.splitlines()[1:])
    assert rows["problem"].startswith("nonlinear, time-dependent, 1D3V")
    assert rows["invariants"] == "1, vx, vy, vz, |v|^2"
    assert rows["limit"] == "the compressible Euler equations"
    assert {"collisions", "equilibrium", "regime", "loss", "velocity", "network"} < set(rows)
