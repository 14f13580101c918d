import os
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
import torch
from problems import BGK, BOLTZMANN, INFLOW, TRANSPORT, VLASOV_POISSON, built, small

from apnn.compiler.errors import InputError
from apnn.runtime.deepxde import dde, to_deepxde
from apnn.runtime.training.objective import Objective

SLAB = small(TRANSPORT, parameters={"eps": 0.5})


def model_of(spec=SLAB, optimizer="adam", seed=0):
    compiled, equations = built(spec)
    model = dde.Model(*to_deepxde(compiled.layout, equations, seed))
    model.compile(optimizer, lr=1e-2 if optimizer == "adam" else None, verbose=0)
    return model


class Batches(dde.callbacks.Callback):
    """Records the first interior point of each step."""

    def on_train_begin(self):
        self.seen = []

    def on_batch_end(self):
        self.seen.append(self.model.data.train_batch["interior"].sides[0].at["x"][0].item())


@pytest.fixture
def short_lbfgs(monkeypatch):
    for option, value in {"maxiter": 30, "iter_per_step": 10, "fun_per_step": 15}.items():
        monkeypatch.setitem(dde.optimizers.LBFGS_options, option, value)


def test_adam_lowers_the_loss_on_fresh_points_and_lbfgs_on_fixed_ones(short_lbfgs):
    model, batches = model_of(), Batches()
    history, _ = model.train(iterations=100, callbacks=[batches], verbose=0)
    after_adam = sum(history.loss_test[-1])
    assert after_adam < 0.5 * sum(history.loss_test[0])
    assert len(set(batches.seen)) == 100

    model.compile("L-BFGS", verbose=0)
    model.train(callbacks=[batches], verbose=0)
    assert sum(history.loss_test[-1]) < after_adam
    assert len(batches.seen) > 1
    assert len(set(batches.seen)) == 1


def test_the_stock_resampler_moves_the_fixed_points(short_lbfgs):
    batches = Batches()
    model_of(optimizer="L-BFGS").train(callbacks=[batches, dde.callbacks.PDEPointResampler(period=1)], verbose=0)
    assert len(set(batches.seen)) == len(batches.seen) > 1


@pytest.mark.parametrize("spec", [INFLOW, BGK], ids=["inflow", "bgk"])
def test_both_backends_give_the_same_loss(spec):
    spec = small(spec, training={"precision": "float64"})
    model = model_of(spec)
    _, state = model.train(iterations=3, batch_size=20, verbose=0)
    compiled, equations = built(spec)
    native = Objective(compiled.layout, equations, seed=5)
    native.ansatz.load_state_dict(model.net.trained().tensors())
    assert len(model.data.train_batch["interior"].root_weights) == 20
    for batch, losses in [(model.data.train_batch, state.loss_train), (model.data.test_batch, state.loss_test)]:
        terms = {name: term.item() for name, term in native.loss_terms(batch).items()}
        assert dict(zip(model.data.term_names, losses, strict=True)) == pytest.approx(terms, rel=1e-12)


def test_predict_gives_the_outputs_and_can_be_differentiated():
    model = model_of()
    model.train(iterations=3, verbose=0)
    x = np.linspace(0, 1, 7)
    start = np.column_stack([0 * x, x])
    assert (model.net.input_names, model.net.output_names) == (("t", "x"), ("rho",))
    assert model.predict(start)[:, 0] == pytest.approx(1 + 0.5 * np.cos(2 * np.pi * x), abs=1e-6)
    slopes = model.predict(start, operator=lambda points, rho: dde.grad.jacobian(rho, points, j=1))
    assert slopes[:, 0] == pytest.approx(-np.pi * np.sin(2 * np.pi * x), abs=1e-5)


@pytest.mark.parametrize(
    "spec", [BOLTZMANN, {"extends": "transport_uncertain"}, VLASOV_POISSON], ids=["galerkin", "sampling", "field"]
)
def test_the_trained_network_agrees_with_predict(spec):
    model = model_of(small(spec))
    _, state = model.train(iterations=2, verbose=0)
    compiled, equations = built(small(spec))
    at = dict(zip(model.net.input_names, torch.from_numpy(state.X_test).T[:, :, None, None], strict=True))
    outputs = equations.outputs(model.net.trained().state(at, compiled.layout.output_derivatives))
    expected = torch.cat([outputs[name][:, 0] for name in model.net.output_names], dim=1).numpy()
    assert model.predict(state.X_test) == pytest.approx(expected, abs=1e-5 * np.abs(expected).max())


def test_a_checkpoint_restores_into_another_model(tmp_path):
    model, other = model_of(), model_of(seed=1)
    model.train(iterations=5, verbose=0)
    later = [[0.1, 0.3]]
    assert other.predict(later) != model.predict(later)
    other.restore(model.save(str(tmp_path / "model")))
    assert other.predict(later) == model.predict(later)


@pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    "spec", [BGK, BOLTZMANN, {"extends": "transport_uncertain"}], ids=["bgk", "galerkin", "sampling"]
)
def test_a_step_runs_on_the_default_device(spec, device):
    with torch.device(device):
        model = model_of(small(spec))
        _, losses = model.outputs_losses_train(*model.data.train_next_batch(), None)
        losses.sum().backward()
    assert all(weight.grad.device.type == device for weight in model.net.parameters())


def test_misuse_is_named():
    model = model_of()
    with pytest.raises(InputError, match="one column for each of t, x"):
        model.predict([[0.1, 0.2, 0.3]])
    model.net.apply_output_transform(lambda points, outputs: outputs)
    with pytest.raises(InputError, match="transform"):
        model.train(iterations=1, verbose=0)


def test_importing_leaves_nothing_behind(tmp_path):
    script = (
        "import os, torch\n"
        "torch.cuda.is_available = lambda: True\n"  # so that DeepXDE does switch the default device
        "import apnn.runtime.deepxde\n"
        "assert torch.empty(1).device.type == 'cpu' and 'DDE_BACKEND' not in os.environ\n"
    )
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DDE")}
    environment |= {"HOME": str(tmp_path), "MPLCONFIGDIR": matplotlib.get_cachedir()}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert not list(tmp_path.iterdir())
