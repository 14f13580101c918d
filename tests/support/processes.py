"""Commands in processes of their own. They are forked from a server that has imported torch, so they start at once."""

import multiprocessing
import os
import signal
import sys
import time

from apnn import cli

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["apnn.cli", "apnn.training", "torch._dynamo", "torch._decomp.decompositions_for_jvp"])


def start(log, *arguments, **environment):
    """Start `apnn` with its standard output in LOG.out and its standard error in LOG.err."""
    process = CONTEXT.Process(target=_command, args=(str(log), list(map(str, arguments)), environment), daemon=True)
    process.start()
    return process


def status(process):
    process.join(120)
    return process.exitcode


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def _command(log, arguments, environment):
    import torch

    torch.set_num_threads(1)
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
    for stream, suffix in ((1, "out"), (2, "err")):
        os.dup2(os.open(f"{log}.{suffix}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), stream)
    sys.exit(cli.run(cli.APNN, "apnn", arguments, time.monotonic()))
