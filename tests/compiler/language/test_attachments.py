"""The tables that a spec names, as spreadsheets save them."""

import pytest

from apnn.compiler import graph


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("x,sigma\n0,1\n1,3\n", "x"),
        ("position,sigma\n1,3\n0,1\n", "x"),
        ("sigma;X\r\n1;0\r\n3;1,0\r\n", "x"),
        ("note,x,sigma\nfirst,0,1\nlast,1,3\n", "x"),
        ("row,x,error,sigma\n1,0,0.1,1\n2,1,0.2,3\n", 'x, "sigma"'),
    ],
)
def test_a_function_is_found_whatever_the_order_of_the_columns(write, slab, text, arguments):
    write(text, "data.csv")
    (table,) = graph.find(
        graph.Table, *slab(f'initial:\n  f: table("data.csv", {arguments})').initial.values()
    ).values()
    assert (table.abscissae, table.ordinates) == ((0, 1), (1, 3))


@pytest.mark.parametrize(
    ("text", "arguments", "words"),
    [
        ("row,x,sigma\n1,0,1\n2,1,3\n", "x", "unclear which of the columns `row`, `sigma`"),
        ("x,sigma,error\n0,1 cm,0.1\n1,3 cm,0.1\n", "x", "unclear which"),
        ("x,sigma\n0,1\n1,3\n", 'x, "kappa"', "no column kappa"),
        ("x,sigma\n0,1\n1,3\n", "x, 2", "name in quotes"),
        ("x,sigma\n0,1\n1,3\n0,2\n", "x", "data.csv:4:1: error: x = 0 comes twice"),
        ("x,sigma\n0,1\n", "x", "takes 2 to"),
        ("x\n0\n1\n", "x", "too few columns"),
    ],
)
def test_an_unclear_function_is_refused(write, faults, text, arguments, words):
    write(text, "data.csv")
    (fault,) = faults(f'initial:\n  f: table("data.csv", {arguments})')
    assert words in str(fault)


def test_readings_are_found_in_any_letter_case(tmp_path, slab):
    (tmp_path / "data.csv").write_text("Run 3\n\nRHO\tT\tX\n1,5\t0,5\t0,25\n", encoding="utf-16")
    assert slab("observations: {file: data.csv}").observations.columns == {"rho": (1.5,), "t": (0.5,), "x": (0.25,)}


def test_a_reading_outside_a_parameters_range_is_shown_in_its_table(write, faults):
    write("t,x,eps,rho\n0,0,0.5,1\n\n0,0,2,1\n", "data.csv")
    (fault,) = faults("observations: {file: data.csv}\nparameters: {eps: {range: [0.1, 1]}}")
    assert "data.csv:4:5: error: eps = 2 is outside the domain" in str(fault)
