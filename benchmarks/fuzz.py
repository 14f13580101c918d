"""Fuzz the spec loader, the expression parser and the table reader: all input is to be read, or refused with a fix.

    python benchmarks/fuzz.py --seconds 600
    python benchmarks/fuzz.py --seconds 60 --compile     # on through the rest of the compiler

Each distinct crash, and each input that takes over two seconds, is printed. The exit status is 1 if there was any.
"""

from __future__ import annotations

import argparse
import itertools
import resource
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path
from typing import Any

from hypothesis import HealthCheck, Phase, given, seed, settings

from apnn.compiler.errors import SpecError
from apnn.compiler.language import read_model
from apnn.compiler.pipeline import compile_spec

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from arbitrary import CASES

SLOW_SECONDS = 2.0
ROUND = settings(
    database=None, deadline=None, max_examples=150, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)


class Campaign:
    def __init__(self, folder: Path, compiling: bool) -> None:
        self.folder = folder
        self.compiling = compiling
        self.outcomes: Counter[str] = Counter()
        self.findings: set[str] = set()
        self.slowest = 0.0

    def attempt(self, case: Any) -> None:
        started = time.process_time()
        try:
            if self.compiling:
                compiled = compile_spec(*case.written(self.folder))
                _ = compiled.source, compiled.layout, compiled.latex
            else:
                read_model(*case.written(self.folder))
            self.outcomes["read"] += 1
        except SpecError as error:
            self.outcomes["refused"] += 1
            if not all(each.fix for each in error.diagnostics):
                self._found(f"no fix: {error}", case)
        except Exception as error:
            self.outcomes["crashed"] += 1
            frames = [
                each for each in traceback.extract_tb(error.__traceback__) if "site-packages/sympy" not in each[0]
            ]
            self._found(f"{type(error).__name__} at {frames[-1].filename}:{frames[-1].lineno}", case)
        seconds = time.process_time() - started
        self.slowest = max(self.slowest, seconds)
        if seconds > SLOW_SECONDS:
            self._found(f"{seconds:.2f} s", case)

    def _found(self, finding: str, case: Any) -> None:
        if finding not in self.findings:
            self.findings.add(finding)
            print(f"{finding}\n    {case}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=600, help="of CPU time")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--compile", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        campaign = Campaign(Path(folder), options.compile)
        for number, cases in enumerate(itertools.cycle(CASES.values())):
            if time.process_time() > options.seconds:
                break
            seed(f"{options.seed} {number}")(ROUND(given(cases)(lambda case: campaign.attempt(case))))()
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"{dict(campaign.outcomes)}; the slowest took {campaign.slowest:.2f} s; {megabytes} MB at most")
    return int(bool(campaign.findings))


if __name__ == "__main__":
    sys.exit(main())
