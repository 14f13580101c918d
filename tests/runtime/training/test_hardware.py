from types import SimpleNamespace

import pytest
import torch
from problems import SMALL_NETWORK, TRANSPORT, built, varied

import apnn
from apnn.runtime.training.hardware import full_precision, sized_for

QUICK = varied(TRANSPORT, network=SMALL_NETWORK, training={"polish": 0, "polish_points": 64})


def pretend_memory(monkeypatch, memory):
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: SimpleNamespace(total_memory=memory))


@pytest.mark.parametrize(("device", "memory", "factor"), [("cpu", 80e9, 1), ("cuda", 80e9, 4), ("cuda", 1e6, 1)])
def test_a_gpu_takes_more_points_if_it_has_room(monkeypatch, device, memory, factor):
    pretend_memory(monkeypatch, memory)
    compiled, equations = built(QUICK)
    sized = sized_for(torch.device(device), compiled.layout, equations)
    assert sized.settings.training.points == factor * compiled.settings.training.points


@pytest.mark.parametrize("settings", [{}, {"training.points": 48}])
def test_a_run_records_the_points_that_it_took_and_a_users_number_stands(monkeypatch, tmp_path, settings):
    points = settings.get("training.points") or 4 * built(QUICK)[0].settings.training.points
    pretend_memory(monkeypatch, 80e9)
    monkeypatch.setattr("apnn.training.sized_for", lambda device, *problem: sized_for(torch.device("cuda"), *problem))
    solution = apnn.solve(QUICK, set=settings, steps=2, device="cpu", out=tmp_path / "run")
    assert solution.approximation.ansatz.layout.settings.training.points == points
    assert apnn.load(tmp_path / "run").record.settings["training"]["points"] == points


def precisions():
    return torch.backends.cuda.matmul.fp32_precision, torch.backends.mkldnn.matmul.fp32_precision


@pytest.fixture
def _torchs_defaults_afterwards():
    yield
    torch.set_float32_matmul_precision("highest")
    torch.backends.cuda.matmul.fp32_precision = torch.backends.mkldnn.matmul.fp32_precision = "none"


@pytest.mark.usefixtures("_torchs_defaults_afterwards")
def test_training_has_no_tf32_and_gives_the_program_its_choice_back():
    seen = set()
    torch.set_float32_matmul_precision("medium")
    apnn.solve(QUICK, steps=2, callback=lambda status: seen.add((*precisions(), torch.backends.cuda.matmul.allow_tf32)))
    assert seen == {("ieee", "ieee", False)}
    assert (*precisions(), torch.get_float32_matmul_precision()) == ("tf32", "bf16", "medium")


@pytest.mark.usefixtures("_torchs_defaults_afterwards")
def test_the_newer_switch_comes_back_too_even_after_an_error():
    torch.backends.cuda.matmul.fp32_precision = "tf32"
    before = precisions()
    with pytest.raises(KeyboardInterrupt), full_precision():
        assert not torch.backends.cuda.matmul.allow_tf32
        raise KeyboardInterrupt
    assert precisions() == before
    assert torch.backends.cudnn.allow_tf32  # torch's default, which it refuses to read if the switches disagree


@pytest.mark.gpu
@pytest.mark.usefixtures("_torchs_defaults_afterwards")
def test_a_product_on_cuda_keeps_the_digits_of_float32():
    torch.set_float32_matmul_precision("high")
    matrix = torch.randn(512, 512, device="cuda")
    with full_precision():
        square = matrix @ matrix
    assert (square - matrix.double() @ matrix.double()).norm() < 1e-5 * square.norm()
