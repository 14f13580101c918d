"""A spec that swells is refused, in whichever stage and thread it does so."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from apnn.compiler import work
from apnn.compiler.errors import InputError, SpecError
from apnn.compiler.language import limits
from apnn.compiler.pipeline import compile_spec

MOMENT = ["definitions.m=integral((vx*vy*vz)^100*maxwellian(rho, u, T))", "outputs=[m]"]


@pytest.fixture
def low_limit(monkeypatch):
    monkeypatch.setattr(limits, "ANALYSIS_WORK", 1000)
    monkeypatch.setattr(limits, "WRITING_WORK", 1000)
    monkeypatch.setattr(work, "UNCOUNTED_SECONDS", 0.01)


def test_analysis_is_stopped_and_the_process_is_left_as_it_was(low_limit):
    before = sys.gettrace(), signal.getsignal(signal.SIGVTALRM), signal.getitimer(signal.ITIMER_VIRTUAL)
    with pytest.raises(SpecError, match="more than 1,000 steps"):
        compile_spec("bgk_wave", MOMENT)
    assert before == (sys.gettrace(), signal.getsignal(signal.SIGVTALRM), signal.getitimer(signal.ITIMER_VIRTUAL))


@pytest.mark.parametrize("product", ["source", "derivation"])
def test_a_later_stage_is_stopped_and_so_is_another_thread(request, product):
    compiled = compile_spec("bgk_wave")
    request.getfixturevalue("low_limit")
    with ThreadPoolExecutor(1) as pool, pytest.raises(SpecError, match="steps"):
        pool.submit(getattr, compiled, product).result()


def test_the_environment_raises_the_limit(low_limit, monkeypatch):
    monkeypatch.setenv(work.VARIABLE, "10000")
    assert "class Equations" in compile_spec("bgk_wave").source
    monkeypatch.setenv(work.VARIABLE, "more")
    with pytest.raises(InputError, match="whole number"):
        compile_spec("bgk_wave")
