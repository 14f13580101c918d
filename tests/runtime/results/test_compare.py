import numpy as np
import pytest
from problems import varied
from solutions import DIFFUSION, known

import apnn


@pytest.fixture(scope="module")
def solution():
    return known(varied(DIFFUSION, definitions={"T": "2*rho"}, outputs=["rho", "T"]), lambda t, x: {"rho": 1 + x})


@pytest.mark.parametrize(
    "text",
    [
        "t,x,rho,T\n0.1,0,4,0\n0.1,1,-2,0\n",
        "\ufeffMeasured\r\n\r\nX;t;note;RHO;T\r\n0;0,1;a;4;0\r\n1;0,1;b;-2;0\r\n",
    ],
)
def test_norms_against_a_table(solution, tmp_path, text):
    (tmp_path / "table.csv").write_bytes(text.encode())
    comparison = apnn.compare(solution, tmp_path / "table.csv")
    assert comparison.absolute["rho"] == pytest.approx({"L1": 3.5, "L2": 12.5**0.5, "Linf": 4})
    assert comparison.relative["rho"] == pytest.approx({"L1": 7 / 6, "L2": 1.25**0.5, "Linf": 1})
    assert comparison.relative["T"] == {"L1": None, "L2": None, "Linf": None}


def test_two_solutions_meet_on_the_domain_that_they_share(solution):
    other = known(varied(DIFFUSION, domain={"time": {"t": [0, 0.05]}}), lambda t, x: {"rho": 1 + x + t})
    comparison = apnn.compare(solution, other)
    assert list(comparison.absolute) == ["rho"]
    assert list(comparison.absolute["rho"].values()) == pytest.approx(0.05 / np.array([2, 3**0.5, 1]), rel=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,x,density\n0,0,1\n", "no column is an output"),
        ("T,x,rho\n0,0,1\n", "there is none for the coordinate t"),
        ("x,rho\n0,1\n", "rho needs t"),
        ("t,x,rho\n0,0,1\n\n0,1.5,1\n", r"table.csv:4:3: error: x = 1.5 is outside the domain"),
        ("t,x,eps,rho\n0,0,0.1,1\n", r"table.csv:2:5: error: this solution is for eps = 1e-06 alone"),
        ("t,x,rho,f\n0,0,1,1\n", "do not match"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(solution, tmp_path, text, message):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(apnn.InputError, match=message):
        apnn.compare(solution, tmp_path / "table.csv")
