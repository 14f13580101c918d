import csv
import json
from pathlib import Path

import numpy as np
import pytest
from solutions import DIFFUSED, DIFFUSION, QUICK, command

import apnn
from apnn.runtime.results.record import Record
from apnn.runtime.results.sweep import Row, Sweep

SPEC = DIFFUSION | QUICK | {"name": "heat", "exact": {"rho": DIFFUSED}}


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("heat.yaml").write_text(json.dumps(SPEC))


def read_table(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


def test_every_combination_and_seed_gives_a_run_and_a_row(capsys):
    arguments = ["sweep", "heat.yaml", "--over", "sigma=1,max(1, 2)", "--seeds", 2, "--steps", 1, "--json"]
    status, text, _ = command(capsys, *arguments)
    rows = json.loads(text)
    assert status == 3
    assert [(row["sigma"], row["seed"]) for row in rows] == [(1, 0), (1, 1), ("max(1, 2)", 0), ("max(1, 2)", 1)]
    last = apnn.load(Path("runs/heat-sweep", rows[-1]["run"]))
    assert (last.record.seed, last.compiled.document["definitions"]["sigma"]) == (1, "max(1, 2)")
    assert rows[-1]["error"] == last.record.exact_errors["rho"]
    assert rows[-1]["estimate:rho"] == last.record.estimates["rho"]
    assert float(read_table("runs/heat-sweep/sweep.csv")[-1]["error"]) == rows[-1]["error"]
    assert Path("runs/heat-sweep/sweep.png").read_bytes().startswith(b"\x89PNG")
    assert command(capsys, *arguments)[1] == text  # even the seconds, so nothing was solved again


def test_an_interrupted_sweep_goes_on_and_a_changed_one_keeps_earlier_runs(monkeypatch):
    solve, steps, stopped = apnn.solve, [], []

    def interrupted(*arguments, seed, **options):
        def watch(report):
            steps.append((seed, report.step))
            if seed == 1 and report.step > 10 and not stopped:
                stopped.append(report.step)
                raise KeyboardInterrupt

        return solve(*arguments, seed=seed, **options, callback=watch)

    monkeypatch.setattr(apnn, "solve", interrupted)
    spec = apnn.compile(SPEC, set={"training.optimizer": "adam"})
    with pytest.raises(KeyboardInterrupt):
        apnn.sweep(spec, seeds=2, steps=25, out="all")
    assert len(read_table("all/sweep.csv")) == 1
    done = len(steps)
    rows = apnn.sweep(spec, seeds=2, steps=25, out="all").rows
    assert {seed for seed, _ in steps[done:]} == {1}
    assert [row.record.steps for row in rows] == [25, 25]
    (other,) = apnn.sweep(spec, steps=1, out="all").rows
    assert [apnn.load(each.run).record.steps for each in (rows[0], other)] == [25, 1]


def test_a_failed_run_loses_no_other(monkeypatch, capsys):
    def solve(problem, solve=apnn.solve, **options):
        return 1 / 0 if problem.compiled.layout.parameters["eps"] == 1 else solve(problem, **options)

    monkeypatch.setattr(apnn, "solve", solve)
    status, text, messages = command(capsys, "sweep", "heat.yaml", "--over", "eps=1,0.1", "--steps", 1)
    assert status == 1
    assert "eps=1, seed=0: ZeroDivisionError" in messages
    assert [row["status"] for row in read_table("runs/heat-sweep/sweep.csv")] == ["failed", "not trusted"]
    assert text.splitlines()[1].split()[:3] == ["1", "0", "failed"]


def test_a_table_that_does_not_fit_a_run_is_a_fault_of_one_line():
    Path("late.csv").write_text("t,x,rho\n99,0,1\n")
    (row,) = apnn.sweep(SPEC, steps=1, reference="late.csv").rows
    assert row.fault.startswith("late.csv:2: t = 99 is outside")
    assert "\n" not in row.fault


def test_numpys_numbers_give_the_same_runs_as_pythons():
    truth = apnn.reference(SPEC)
    (first,) = apnn.sweep(SPEC, seeds=np.arange(1), steps=np.int64(1), reference=truth, out="all").rows
    (again,) = apnn.sweep(SPEC, seeds=np.int64(1), steps=1.0, out="all").rows
    assert (first.fault, first.run, first.record.seconds) == ("", again.run, again.record.seconds)
    assert first.errors == pytest.approx(again.errors, rel=0.05)
    with pytest.raises(apnn.InputError, match="seed must be a whole number"):
        apnn.solve(SPEC, seed=0.5)


def test_methods_share_one_classical_solution_which_agrees_with_the_exact_one():
    result = apnn.sweep(SPEC, over={"loss.type": ["l2", "apnn"]}, steps=1, reference=True, out="all")
    assert len(list(Path("all").glob("reference-*"))) == 1
    for row in result.rows:
        assert row.errors["rho"] == pytest.approx(row.record.exact_errors["rho"], rel=0.02)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--over loss.type=l2,best", "with loss.type=best"),
        ("--over esp=1,2", "--over:1:1"),
        ("--over eps", "a value is missing"),
        ("--over eps=1,,2", "a value is missing"),
        ("--over eps=1,1", "repeats"),
        ("--over eps=1 --over eps=2", "repeats"),
        ("--seeds 0", "make 0"),
        ("--seeds 5000", "1,000 runs"),
        ("--steps 0", "at least 1"),
        ("--device abacus", "no device"),
        ("--out heat.yaml", "is a file"),
        ("--against missing.csv", "missing.csv"),
        ("--against heat.yaml --reference", "either"),
    ],
)
def test_bad_input_is_refused_before_any_work(capsys, arguments, message):
    status, data, messages = command(capsys, "sweep", "heat.yaml", *arguments.split())
    assert (status, data) == (2, "")
    assert message in messages
    assert [each.name for each in Path().iterdir()] == ["heat.yaml"]


def test_the_figure_joins_medians_and_values_stay_text(tmp_path):
    def row(kn, form, seed, error):
        record = Record("a", "network", True, "", {}, 1.0, {}, {}, {}, seed, 1, loss={"residual": 1.0})
        return Row({"Kn": kn, "_form": form}, seed, record, errors={"rho": error, "T": error / 2})

    odd = r"=$\frac$ <b>"
    rows = [row(kn, odd, seed, float(kn) * size) for kn in ("1", "1e-3") for seed, size in enumerate([1, 9, 2])]
    result = Sweep(odd, ["Kn", "_form"], rows, odd)
    axes = result.plot(tmp_path / "a.png").axes[0]
    assert axes.lines[-1].get_xydata().tolist() == [[1e-3, 2e-3], [1, 2]]
    assert (axes.get_xscale(), len(axes.get_legend().texts)) == ("log", 1)
    result.save_table(tmp_path)
    assert read_table(tmp_path / "sweep.csv")[0]["_form"] == f"'{odd}"
    assert "<b>" not in result._repr_html_()


def test_an_interrupted_sweep_says_how_to_go_on(monkeypatch, capsys):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(apnn, "solve", interrupt)
    status, _, messages = command(capsys, "sweep", "heat.yaml", "--out", "all")
    assert status == 130
    assert "repeat the command: it keeps the runs and checkpoints in all" in messages
