"""What only a whole process shows."""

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
