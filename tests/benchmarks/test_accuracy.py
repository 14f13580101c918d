import importlib
import math
from pathlib import Path

import pytest

import apnn

WAVE, BOX = "bgk_wave.Kn=0.1", "bgk_box.Kn=1"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module


@pytest.fixture
def result(script):
    def make(case, method, error, seed=0, budget=60.0, tolerance=0.0, status=0, seconds=10.0):
        kinds = script("measurements")
        errors = error if isinstance(error, dict) else {"rho": error}
        return kinds.Result(kinds.Job(case, method, seed, budget, tolerance), "abc", status, seconds, 1.0, errors)

    return make


def test_a_process_is_measured_and_stopped_at_its_limit(script):
    measure = script("usage").measure
    usage = measure("-c", "data = b'x' * 200_000_000; raise SystemExit(3)")
    assert usage.status == 3
    assert usage.gigabytes > 0.19
    assert measure("-c", "import time; time.sleep(600)", limit=0.1).status < 0


def test_an_interrupted_run_goes_on_and_gives_up_on_tighter_tolerances(script, result, monkeypatch, tmp_path):
    accuracy, done = script("accuracy"), []

    def run(job, _):
        if len(done) == 2 and interrupt:
            raise KeyboardInterrupt
        done.append((job.method, job.budget, job.tolerance))
        errors = {} if job.tolerance == 1e-5 else 1e-3
        return result(job.case, job.method, errors, job.seed, job.budget, job.tolerance)

    monkeypatch.setattr(accuracy, "run", run)
    arguments = [WAVE, "--shares", "1/3", "1", "--results", str(tmp_path / "results.csv")]
    interrupt = True
    with pytest.raises(KeyboardInterrupt):
        accuracy.main(arguments)
    interrupt = False
    accuracy.main(arguments)
    accuracy.main(arguments)
    trained = [(method, budget, 0) for method in ("apnn", "deepxde") for budget in (20, 60)]
    assert done == [*trained, ("classical", 60, 1e-3), ("classical", 60, 1e-5)]


def test_the_report_shows_losses_misses_and_ratios(script, result, tmp_path):
    results = [
        result(WAVE, "apnn", 0.5, budget=20.0),
        *(result(WAVE, "apnn", error, seed) for seed, error in enumerate([1e-6, 4e-5, 2e-6])),
        result(WAVE, "deepxde", 1e-3),
        result(WAVE, "classical", 1e-4, tolerance=1e-3),
        result(WAVE, "classical", 3e-7, tolerance=1e-5),
        result(BOX, "apnn", {"rho": 1e-5, "ux": 1e-4, "T": 1e-5}),
        result(BOX, "classical", {}, tolerance=1e-3, status=-9, seconds=60.0),
        result("couette.k=1", "apnn", {}, status=1),
        result("warm_gas", "apnn", 8e-6),
    ]
    reporting = script("accuracy_report")
    text = reporting.report(results)
    assert "| 2.0e-6 (1.0e-6 to 4.0e-5) | floor | 5.0e-1 in 20 s | 1.0e-3 in 10 s | **3.0e-7 in 10 s** |" in text
    assert "| 1.0e-4 | goal |  |  | out of time |" in text
    assert "| failed | short |" in text
    assert "Of 3 cases, 2 reach the floor on every seed that was run, and 1 the goal" in text
    assert f"| `{WAVE}` | 4, a miss |" in text
    late = result(WAVE, "apnn", 0.5, seed=3, budget=20.0)
    assert "Of 3 cases, 1 reach the floor" in reporting.report([*results, late])
    sheet = reporting.draw(results)
    sheet.savefig(tmp_path / "plot.png")
    assert list(sheet.axes[0].lines[0].get_ydata()) == [0.5, 2e-6]


def test_held_out_specs_compile_and_have_tables_of_their_outputs(script):
    accuracy = script("accuracy")
    for case, entry in accuracy.HELD_OUT.items():
        (spec,) = accuracy.problem(case)
        outputs = apnn.compile(spec).compiled.model.document["outputs"]
        header, *rows = Path(spec).with_suffix(".csv").read_text().splitlines()
        assert entry["nearest"] in accuracy.CASES
        assert header.split(",")[-len(outputs) :] == list(outputs)
        assert all(math.isfinite(float(value)) for row in rows for value in row.split(","))
