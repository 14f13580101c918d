import os
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
import torch
from problems import BGK, BOLTZMANN, INFLOW, TRANSPORT, VLASOV_POISSON, built, small

import apnn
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
    with pytest.raises(InputError, match='Use "L-BFGS"'):
        model_of(optimizer="L-BFGS-B").train(verbose=0)
    model.net.apply_output_transform(lambda points, outputs: outputs)
    with pytest.raises(InputError, match="transform"):
        model.train(iterations=1, verbose=0)


def test_the_backend_takes_the_native_steps_and_gives_an_ordinary_run(tmp_path, capsys):
    def interrupt(status):
        if status.step >= 20:
            raise KeyboardInterrupt

    problem, batches = apnn.compile(small(SLAB, training={"precision": "float64", "optimizer": "adam"})), Batches()
    options = {"steps": 60, "device": "cpu", "backend": "deepxde", "out": tmp_path / "run"}
    with pytest.raises(KeyboardInterrupt):
        apnn.solve(problem, callback=interrupt, **options)
    first = apnn.load(tmp_path / "run").record.steps
    apnn.solve(problem, callback=batches, resume=True, **options)
    through, native = (
        apnn.load(tmp_path / "run"),
        apnn.solve(problem, set={"training.polish": 0}, steps=60, device="cpu"),
    )
    assert (type(batches.model), batches.model.train_state.step, len(batches.seen)) == (dde.Model, 60, 60 - first)
    for name in ("step", "macro", "micro"):
        assert through.history[name] == pytest.approx(native.history[name], rel=1e-9)
    assert (through.record.settings["solver"], capsys.readouterr().out) == ({"backend": "deepxde"}, "")


def test_deepxdes_callbacks_stop_the_backend_and_frozen_weights_stay():
    module = torch.nn.Sequential(torch.nn.LazyLinear(6), torch.nn.Tanh(), torch.nn.Linear(6, 6).requires_grad_(False))
    stop = dde.callbacks.EarlyStopping(min_delta=1e9, patience=1, start_from_epoch=30)
    solution = apnn.solve(SLAB, steps=100, backend="deepxde", callback=[stop], network=module)
    assert 30 < solution.record.steps < 35
    assert torch.equal(solution.approximation.tensors()["body.module.2.weight"].float(), module[2].weight)


@pytest.mark.parametrize(
    ("spec", "message"),
    [({"extends": "transport_inverse"}, "would not infer"), (small(SLAB, training={"optimizer": "lbfgs"}), "L-BFGS")],
)
def test_the_backend_refuses_what_it_cannot_do(spec, message):
    with pytest.raises(InputError, match=message):
        apnn.solve(spec, steps=1, backend="deepxde")


def test_importing_leaves_nothing_behind(tmp_path):
    script = (
        "import os, torch\n"
        "torch.cuda.is_available = lambda: True\n"  # so that DeepXDE does switch the default device
        "import apnn.runtime.deepxde\n"
        "assert torch.empty(1).device.type == 'cpu' and 'DDE_BACKEND' not in os.environ\n"
    )
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DDE")}
    environment |= {"HOME": str(tmp_path), "OMPI_COMM_WORLD_SIZE": "1", "MPLCONFIGDIR": matplotlib.get_cachedir()}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert not list(tmp_path.iterdir())
