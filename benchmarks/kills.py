"""Kill `apnn solve --resume` at random moments, and compare each finished run with an unbroken one.

    python benchmarks/kills.py [--kills 20] [--spec transport_periodic] [--steps 1500]

A checkpoint is written at every chance, so that some kills land inside the writing.
"""

from __future__ import annotations

import argparse
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from apnn.runtime.results import folder
from apnn.runtime.results.destination import CHECKPOINT, RECORD

SMALL = ["--set", "network.most_features=120", "--set", "training.points=64", "--set", "training.polish=0.3"]
SITTINGS = 10  # about this many kills in the course of one run


def saved_step(run: Path) -> int:
    """It raises if the folder is damaged."""
    return (folder.read_run(run).record.steps or 0) if (run / CHECKPOINT).exists() or (run / RECORD).exists() else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--spec", default="transport_periodic")
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--seed", type=int, default=0, help="of the moments")
    options = parser.parse_args()
    command = [sys.executable, "-m", "apnn", "solve", options.spec, "--steps", str(options.steps), *SMALL]
    command += ["--device", "cpu", "--checkpoint-every", "0", "--resume", "--out"]
    chance, kills, faults = random.Random(options.seed), 0, 0
    with tempfile.TemporaryDirectory() as home:
        subprocess.run([*command, f"{home}/unbroken"], capture_output=True, check=False)
        unbroken = folder.read_run(Path(home, "unbroken"))
        training = unbroken.record.seconds - folder.read_history(unbroken.files[folder.HISTORY])["seconds"][0]
        while kills < options.kills:
            run = Path(home, f"after{kills}")
            while not (run / RECORD).exists():
                before = saved_step(run)
                moment = chance.uniform(0, 2 * training / SITTINGS) if kills < options.kills else None
                killed, resumed = _sitting([*command, str(run)], run, moment)
                after = saved_step(run)
                kills, faults = kills + killed, faults + (resumed != before or after < before)
                print(f"from step {resumed:5} {'killed' if killed else 'ended '} with step {after:5} saved", flush=True)
            same = folder.read_run(run).files[folder.WEIGHTS] == unbroken.files[folder.WEIGHTS]
            faults += not same
            print("the weights are the unbroken run's, bit for bit" if same else "THE WEIGHTS DIFFER", flush=True)
    print(f"{kills} kills, {faults} faults")
    return int(faults > 0)


def _sitting(command: list[str], run: Path, moment: float | None) -> tuple[bool, int]:
    """Whether the process was killed, at `moment` seconds after it had started to train, and the step it began at."""
    resumes = (run / CHECKPOINT).exists()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr is not None
        steps = (int(found[1]) for line in process.stderr if (found := re.match(r"resuming .* from step (\d+)", line)))
        resumed = next(steps, -1) if resumes else 0
        changed = _stamp(run)
        while _stamp(run) == changed and process.poll() is None:
            time.sleep(0.01)
        try:
            status = process.wait(moment)
        except subprocess.TimeoutExpired:
            process.kill()
            return True, resumed
        if status not in (0, 3):
            sys.exit(f"apnn solve failed: {process.stderr.read()}")
    return False, resumed


def _stamp(run: Path) -> int:
    return run.stat().st_mtime_ns if run.exists() else 0


if __name__ == "__main__":
    sys.exit(main())
