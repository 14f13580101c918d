"""The time and memory of a whole Python process.

Linux starts a child's peak memory at its parent's, so a script that measures small processes must not import torch.
"""

from __future__ import annotations

import os
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from typing import IO

FINISHED = (0, 3)  # exit statuses that leave a run: trusted, and not


@dataclass(frozen=True)
class Usage:
    status: int  # negative if a signal ended the process
    seconds: float
    processor_seconds: float
    gigabytes: float


def measure(*arguments: object, limit: float = 3600, stdout: IO[bytes] | int = subprocess.DEVNULL) -> Usage:
    """Run `python ARGUMENTS`, in silence unless `stdout` is a file, and kill it after `limit` seconds."""
    started = time.monotonic()
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=stdout, stderr=subprocess.DEVNULL)
    alarm = threading.Timer(limit, process.kill)
    alarm.start()
    try:
        _, status, usage = os.wait4(process.pid, 0)
    finally:
        alarm.cancel()
        process.kill()  # an interrupted benchmark leaves nothing running
    seconds = time.monotonic() - started
    return Usage(os.waitstatus_to_exitcode(status), seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6)


def apnn_output(*arguments: object) -> str:
    """What a command prints. It must succeed, and a run must be trusted."""
    command = [sys.executable, "-m", "apnn", *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
