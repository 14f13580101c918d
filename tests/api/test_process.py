"""What only a whole process shows."""

import os
import pty
import signal
import subprocess
import sys

from solutions import DIFFUSION

import apnn

APNN = [sys.executable, "-m", "apnn"]


def test_validating_and_compiling_never_import_torch(tmp_path):
    script = """
import sys, time
import apnn
from apnn import cli
assert "sympy" not in sys.modules
assert cli.run(cli.APNN, "apnn", ["validate", "bgk_wave"], time.monotonic()) == 0
assert cli.run(cli.APNN_COMPILE, "apnn-compile", ["bgk_wave"], time.monotonic()) == 0
assert not {"torch", "rich", "matplotlib", "deepxde"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=120)
    assert (tmp_path / "compiled/bgk_wave/equations.py").exists()


def test_a_reader_may_close_the_pipe(tmp_path):
    apnn.reference(DIFFUSION, out=tmp_path / "run")
    arguments = [*APNN, "evaluate", tmp_path / "run", "--grid", "200"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"t,x,rho\n"
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_terminal_gets_a_progress_bar_and_ctrl_c_leaves_nothing(tmp_path):
    screen, terminal = pty.openpty()
    arguments = [*APNN, "solve", "transport_periodic", "--steps", "5000"]
    with subprocess.Popen(
        arguments,
        cwd=tmp_path,
        stderr=terminal,
        env={**os.environ, "TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits SIG_IGN
    ) as process:
        os.close(terminal)
        shown = b""
        while b"loss" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert b"Traceback" not in os.read(screen, 65536)
    os.close(screen)
    assert not list(tmp_path.iterdir())
