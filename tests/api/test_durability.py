"""Checkpoints, resuming, signals, and what can go wrong with a folder."""

import errno
import io
import json
import os
import pty
import random
import shutil
import signal
import threading
import time
import zipfile
from pathlib import Path

import processes
import pytest
import yaml
from problems import TRANSPORT, small, varied
from solutions import command

import apnn
from apnn.runtime import trust
from apnn.runtime.results import folder
from apnn.runtime.training.checkpoint import Checkpoint

SLAB = small(TRANSPORT, network={"most_features": 120}, training={"polish": 0.6}, discretization={"degree": 4})
STEPS = 110
CHECKPOINT = "checkpoint.zip"


@pytest.fixture(autouse=True)
def _unchecked(monkeypatch):
    """The final check takes longer than these trainings, and has tests of its own."""
    monkeypatch.setattr(trust, "check", lambda *arguments, pinned: trust.Check(None, {}))


def outcome(run):
    """All of a run that does not depend on the clock."""
    saved = folder.read_run(run)
    history = {
        name: each for name, each in folder.read_history(saved.files[folder.HISTORY]).items() if name != "seconds"
    }
    return saved.files[folder.WEIGHTS], saved.files["spec.yaml"], history, saved.record.inferred


def memory_of(run):
    return Checkpoint.of(folder.read_checkpoint(run).files).memory


def stopped(problem, out, at=40, **options):
    """Ctrl-C at the first report from step `at` on."""

    def interrupt(report):
        if report.step >= at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        apnn.solve(problem, **{"steps": STEPS, "device": "cpu"} | options, out=out, callback=interrupt)
    return out


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    home = tmp_path_factory.mktemp("durable")
    (home / "slab.yaml").write_text(yaml.safe_dump(SLAB))
    problem = apnn.compile(home / "slab.yaml")
    apnn.solve(problem, steps=STEPS, device="cpu", out=home / "finished")
    stopped(problem, home / "unfinished")
    return home, problem


@pytest.fixture
def problem(originals):
    return originals[1]


@pytest.fixture
def unfinished(originals, tmp_path):
    return Path(shutil.copytree(originals[0] / "unfinished", tmp_path / "run"))


@pytest.fixture
def finished(originals, tmp_path):
    return Path(shutil.copytree(originals[0] / "finished", tmp_path / "run"))


def every_checkpoint(spec, home, monkeypatch, steps, **options):
    """Solve, and give a folder for each checkpoint on the way."""
    runs, archive = [], folder.Run.archive

    def keep(run):
        runs.append(home / f"at{len(runs)}")
        runs[-1].mkdir()
        (runs[-1] / CHECKPOINT).write_bytes(archive(run))
        return archive(run)

    with monkeypatch.context() as patch:
        patch.setattr(folder.Run, "archive", keep)
        apnn.solve(spec, steps=steps, device="cpu", out=home / "unbroken", checkpoint_every=0, **options)
    return runs


CASES = {
    "head solve": (SLAB, STEPS, [lambda m: m.step == 20, lambda m: m.rounds == 1 and not m.polished]),
    "adaptive adam": (
        small({"extends": "transport_inflow"}, training={"adaptive": True, "optimizer": "adam", "polish": 0}),
        50,
        [lambda m: m.step > 20 and m.optimizer],
    ),
    "lbfgs": (varied(SLAB, training={"optimizer": "lbfgs", "polish": 0}), 400, [lambda m: 0 < m.step < 400]),
    "inverse": (
        small({"extends": "transport_inverse"}, network={"most_features": 40}, discretization={"degree": 4}),
        400,
        [lambda m: m.stage == 2 and m.optimizer and m.inference["fit"], lambda m: m.rounds == 1],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_resumed_run_ends_bit_for_bit_where_an_unbroken_one_does(case, tmp_path, monkeypatch):
    spec, steps, moments = CASES[case]
    problem = apnn.compile(spec)
    runs = every_checkpoint(problem, tmp_path, monkeypatch, steps)
    for run in [next(run for run in runs if moment(memory_of(run))) for moment in moments]:
        first, reports = memory_of(run).step, []
        apnn.solve(problem, device="cpu", out=run, resume=True, callback=reports.append)
        assert reports[0].step >= first > 0
        assert outcome(run) == outcome(tmp_path / "unbroken")
        assert not (run / CHECKPOINT).exists()


def test_a_raised_velocity_resolution_is_resumed(tmp_path, monkeypatch):
    spec = small(TRANSPORT, parameters={"eps": 1}, domain={"time": {"t": [0, 1]}}, training={"polish": 0})
    problem = apnn.compile(spec)
    # Raising is asked for outright: when it is due is the matter of the check's tests.
    monkeypatch.setattr(trust, "WORTH_RAISING", -1.0)
    monkeypatch.setattr(trust.errors.Estimate, "worst", lambda self, cause: float(cause == "velocity"))
    runs = every_checkpoint(problem, tmp_path, monkeypatch, 40)
    run = next(run for run in runs if memory_of(run).refinements == 1)
    first, middle = problem.compiled.settings.discretization.size, apnn.load(run).equations.space.size
    apnn.solve(problem, device="cpu", out=run, resume=True)
    assert outcome(run) == outcome(tmp_path / "unbroken")
    assert first < middle < apnn.load(run).equations.space.size
    assert apnn.solve(problem, device="cpu", out=run, resume=True).record.steps == 40


def test_kills_at_random_moments_lose_nothing_beyond_the_last_checkpoint(originals, tmp_path):
    run, chance, steps = tmp_path / "run", random.Random(0), [0]
    arguments = ["solve", originals[0] / "slab.yaml", "--steps", 400, "--device", "cpu", "--checkpoint-every", 0]
    arguments += ["--set", "training.polish=0.1", "--set", "training.optimizer=adam"]
    for _ in range(3):
        process = processes.start(tmp_path / "log", *arguments, "--out", run, "--resume")
        processes.wait_until(lambda: (run / CHECKPOINT).exists() and memory_of(run).step > steps[-1])
        time.sleep(chance.uniform(0, 0.05))
        process.kill()
        assert processes.status(process) == -signal.SIGKILL
        steps.append(apnn.load(run).record.steps)
    assert steps == sorted(steps)
    assert processes.status(processes.start(tmp_path / "log", *arguments, "--out", run, "--resume")) in (0, 3)
    assert f"from step {steps[-1]}," in (tmp_path / "log.err").read_text()
    assert processes.status(processes.start(tmp_path / "log", *arguments, "--out", tmp_path / "unbroken")) in (0, 3)
    assert outcome(run) == outcome(tmp_path / "unbroken")
    assert {each.name for each in run.iterdir()} == set(folder.OWN_FILES)


def test_a_terminal_gets_a_progress_bar_and_ctrl_c_saves(originals, tmp_path):
    screen, terminal = pty.openpty()
    (tmp_path / "log.err").symlink_to(os.ttyname(terminal))
    arguments = ["solve", originals[0] / "slab.yaml", "--steps", 10**6, "--checkpoint-every", 1000]
    process, shown = processes.start(tmp_path / "log", *arguments, "--out", tmp_path / "run", TERM="xterm"), b""
    while b"loss" not in shown:
        shown += os.read(screen, 4096)
    os.kill(process.pid, signal.SIGINT)
    assert processes.status(process) == 130
    shown = os.read(screen, 65536).decode()
    os.close(screen), os.close(terminal)
    assert f"checkpoint of step {memory_of(tmp_path / 'run').step} in" in shown
    assert "Traceback" not in shown


def test_sigterm_saves_the_last_point_kept_and_gives_the_handler_back(problem, originals, tmp_path):
    def terminate(report):
        if report.phase == "polish":
            os.kill(os.getpid(), signal.SIGTERM)

    before = signal.getsignal(signal.SIGTERM)
    with pytest.raises(SystemExit) as ending:
        apnn.solve(problem, steps=STEPS, device="cpu", out=tmp_path / "run", callback=terminate, checkpoint_every=1000)
    assert (ending.value.code, signal.getsignal(signal.SIGTERM)) == (143, before)
    assert memory_of(tmp_path / "run").stage == 1
    apnn.solve(problem, steps=STEPS, device="cpu", out=tmp_path / "run", resume=True)
    assert outcome(tmp_path / "run") == outcome(originals[0] / "finished")


def test_an_unfinished_run_opens_and_says_what_it_is(unfinished, problem, capsys):
    status, out, _ = command(capsys, "show", unfinished)
    assert (status, "unfinished" in out, "--resume" in out) == (0, True, True)
    status, out, err = command(capsys, "evaluate", unfinished, "--grid", "t=0", "x=0")
    assert (status, out.splitlines()[1], "unfinished" in err) == (0, "0.0,0.0,1.5", True)
    with pytest.raises(apnn.InputError, match=r"unfinished run.*--resume.*--force"):
        apnn.solve(problem, steps=1, out=unfinished)


def test_an_unfinished_inverse_run_shows_its_parameters_so_far(tmp_path, capsys):
    problem = apnn.compile(CASES["inverse"][0])
    stopped(problem, tmp_path / "run", at=0)
    shown = command(capsys, "show", tmp_path / "run")[1]
    for each in problem.compiled.layout.guesses:
        assert f"{each.name} = {each.value:g} (no standard error)" in " ".join(shown.split())


def test_resume_leaves_a_finished_run_alone(finished, problem):
    before, reports = (finished / "run.json").read_bytes(), []
    for force in (False, True):
        solution = apnn.solve(problem, steps=STEPS, out=finished, resume=True, force=force, callback=reports.append)
    assert (solution.record, reports) == (folder.read_run(finished).record, [])
    assert (finished / "run.json").read_bytes() == before


@pytest.mark.parametrize("run", ["unfinished", "finished"])
def test_resuming_something_else_names_the_difference(run, problem, request):
    run = request.getfixturevalue(run)
    for change, message in [
        ({"seed": 1}, "seed was 0, and is now 1"),
        ({"set": {"eps": 0.5}}, r"parameters.eps was .*, and is now 0.5"),
        ({"set": {"training.points": 16}}, "training.points was 32, and is now 16"),
    ]:
        with pytest.raises(apnn.InputError, match=f"cannot resume .*{message}"):
            apnn.solve(problem, steps=1, out=run, resume=True, **change)
    assert apnn.solve(problem, steps=1, out=run, seed=1, resume=True, force=True).record.seed == 1


def test_a_changed_table_is_not_resumed(tmp_path):
    table = tmp_path / "sigma.csv"
    spec = varied(SLAB, definitions={"sigma": f'table("{table}", x)'})
    table.write_text("x,sigma\n0,1\n0.5,2\n1,1\n")
    stopped(spec, tmp_path / "run", at=0)
    table.write_text("x,sigma\n0,1\n0.5,3\n1,1\n")
    with pytest.raises(apnn.InputError, match=r"the table sigma\.csv differs"):
        apnn.solve(spec, out=tmp_path / "run", resume=True)


def test_the_time_counts_from_the_start_given_and_over_all_sittings(problem, tmp_path):
    """The first sitting began 900 s ago, so a total of 1000 s is far from spent, and one of 900 s is."""
    run = stopped(problem, tmp_path / "run", time=1000, started=time.monotonic() - 900, steps=None)
    with pytest.raises(KeyboardInterrupt):
        apnn.solve(problem, out=run, resume=True, callback=lambda r: r.step < 60 or signal.raise_signal(signal.SIGINT))
    memory = memory_of(run)
    assert memory.step == 60
    assert memory.progress == pytest.approx((memory.seconds - memory.warm_up) / (1000 - memory.warm_up), rel=0.1)
    record = apnn.solve(problem, time=900, out=run, resume=True).record
    assert (record.steps, 900 < record.seconds < 1000) == (60, True)


def test_force_keeps_the_earlier_run_until_the_new_one_is_complete(finished, problem):
    before = outcome(finished)
    stopped(problem, finished, at=20, seed=1, force=True, steps=60)
    assert outcome(finished) == before
    apnn.solve(problem, seed=1, out=finished, resume=True)
    assert apnn.load(finished).record.seed == 1
    assert list(finished.parent.iterdir()) == [finished]


def test_files_put_beside_a_checkpoint_stay(unfinished, problem):
    (unfinished / "notes.new-12345678").write_text("mine")
    apnn.solve(problem, steps=1, out=unfinished, resume=True)
    assert {each.name for each in unfinished.iterdir()} == {*folder.OWN_FILES, "notes.new-12345678"}


@pytest.mark.parametrize("every", [0, 1000], ids=["at a checkpoint", "at the end"])
def test_a_full_disk_leaves_the_last_checkpoint(unfinished, problem, monkeypatch, every):
    def fill(path, content):
        with path.open("wb") as file:
            file.write(content[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    before = (unfinished / CHECKPOINT).read_bytes()
    monkeypatch.setattr(Path, "write_bytes", fill)
    with pytest.raises(apnn.ApnnError, match=r"No space left.*last checkpoint is intact") as error:
        apnn.solve(problem, steps=41, out=unfinished, resume=True, checkpoint_every=every)
    assert not isinstance(error.value, apnn.InputError)
    assert {each.name: each.read_bytes() for each in unfinished.iterdir()} == {CHECKPOINT: before}


def compressed(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name))
    return packed.getvalue()


def test_a_damaged_checkpoint_is_refused_and_left(unfinished, problem):
    path, saved = unfinished / CHECKPOINT, folder.read_checkpoint(unfinished)
    good, middle = path.read_bytes(), path.stat().st_size // 2
    foreign = folder.Run(saved.record, {**saved.files, folder.MEMORY: json.dumps({"is": "dict", "of": []}).encode()})
    flipped = good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1 :]
    for bad in (b"", good[:middle], flipped, compressed(good), foreign.archive()):
        path.write_bytes(bad)
        with pytest.raises(apnn.InputError, match=r"damaged.*checkpoint.*--force"):
            apnn.solve(problem, out=unfinished, resume=True)
        assert path.read_bytes() == bad


def test_a_second_writer_is_refused(originals, problem, tmp_path):
    run, errors, other = tmp_path / "run", [], apnn.load(originals[0] / "finished")

    def write():
        for attempt in (
            lambda: apnn.solve(problem, out=run, resume=True, force=True),
            lambda: apnn.reference(problem, out=run, force=True),
            lambda: other.save(run, force=True),
        ):
            with pytest.raises(apnn.ApnnError) as error:
                attempt()
            errors.append(str(error.value))

    def intrude(report):
        if report.phase == "final":
            thread = threading.Thread(target=write)
            thread.start()
            thread.join()

    apnn.solve(problem, steps=1, seed=3, out=run, callback=intrude, checkpoint_every=0)
    assert ["another process is writing" in each for each in errors] == [True] * 3
    assert apnn.load(run).record.seed == 3
