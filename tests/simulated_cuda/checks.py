"""The simulated GPU refuses what CUDA refuses, and otherwise gives the CPU's results.

gpu/test_simulated_gpu.py runs these under `run`, with two cards of 1 GiB.
"""

import copy
import ctypes
import io
import os
import signal

import pytest
import torch
from torch import nn


def refused(action, words="Expected all tensors to be on the same device", kind=RuntimeError):
    with pytest.raises(kind, match=words):
        action()


def ones(*size, device="cuda"):
    return torch.ones(size, device=device)


def test_a_host_read_of_a_device_pointer_crashes():
    tensor = ones(4)
    if (child := os.fork()) == 0:
        ctypes.string_at(tensor.data_ptr(), 4)
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGSEGV
    refused(tensor.numpy, "can't convert cuda:0", TypeError)


def test_a_moment_left_on_another_device_is_refused():
    for options in ({"foreach": False}, {"foreach": True}, {"fused": True}):
        for wrong in ("cpu", "cuda:1"):
            weight = ones(3).requires_grad_()
            optimizer = torch.optim.Adam([weight], **options)
            weight.sum().backward()
            optimizer.step()
            optimizer.state[weight]["exp_avg"] = optimizer.state[weight]["exp_avg"].to(wrong)
            refused(optimizer.step, "same device")


def test_mixed_devices_are_refused():
    refused(lambda: ones(2) + torch.ones(2))
    refused(lambda: ones(2) + ones(2, device="cuda:1"))
    refused(lambda: ones(2, 2) @ torch.ones(2, 2))
    refused(lambda: torch.cat([ones(2), torch.ones(2)]))
    refused(lambda: torch.tensor(1.0).add_(ones()))
    refused(lambda: ones(2).index_select(0, torch.tensor([0])))
    refused(lambda: nn.Conv1d(1, 1, 1)(ones(1, 1, 2)))
    refused(lambda: torch.ones(2)[ones(1).long()])
    refused(lambda: ones(2).normal_(generator=torch.Generator()), "device type for generator")
    refused(lambda: ones(2, device="cuda:2"), "invalid device ordinal")


def test_a_number_and_indices_may_come_from_the_host():
    assert (ones(2) * torch.tensor(3.0))[torch.tensor([1])].item() == 3


def test_memory_is_counted_and_runs_out():
    before = torch.cuda.memory_allocated()
    held = ones(1 << 20)
    assert torch.cuda.memory_allocated() - before == held.nbytes
    refused(lambda: ones(1 << 29), "CUDA out of memory", torch.OutOfMemoryError)
    del held
    assert torch.cuda.memory_allocated() == before


def test_the_device_has_a_generator_of_its_own():
    torch.manual_seed(1)
    on_host, on_device = torch.get_rng_state(), torch.cuda.get_rng_state()
    first = nn.functional.dropout(torch.randn(64, device="cuda"))
    assert torch.get_rng_state().equal(on_host)
    assert not first.equal(nn.functional.dropout(torch.randn(64, device="cuda")))
    torch.cuda.set_rng_state(on_device)
    assert first.equal(nn.functional.dropout(torch.randn(64, device="cuda")))
    refused(lambda: torch.cuda.set_rng_state(on_host), "wrong size")


def test_layers_give_the_results_and_gradients_of_the_cpu():
    for layer in (
        nn.Sequential(nn.Conv1d(4, 4, 3, groups=4), nn.BatchNorm1d(4), nn.MaxPool1d(2)),
        nn.LSTM(8, 5, 2),
        nn.GRU(8, 5, bidirectional=True),
        nn.TransformerEncoderLayer(8, 2, 16, dropout=0),
    ):
        inputs, seen = torch.randn(3, 4, 8), []
        for device in ("cpu", "cuda:1"):
            moved = copy.deepcopy(layer).to(device)
            output = moved(inputs.to(device))
            output = output[0] if isinstance(output, tuple) else output
            output.sin().sum().backward()
            assert output.device == torch.device(device)
            seen.append([each.cpu() for each in (output, *(p.grad for p in moved.parameters()))])
        torch.testing.assert_close(*seen, atol=1e-4, rtol=1e-4)


def test_a_step_under_autocast_learns():
    layer, scaler = nn.Linear(4, 3).cuda(), torch.amp.GradScaler(init_scale=8)
    optimizer, losses = torch.optim.SGD(layer.parameters(), 0.1), []
    for _ in range(2):
        with torch.autocast("cuda"):
            losses.append(-layer(ones(2, 4)).log_softmax(1)[:, 0].mean())
        scaler.scale(losses[-1]).backward()
        scaler.step(optimizer)
        scaler.update()
    assert losses[1] < losses[0]


def test_save_load_and_deepcopy_keep_the_device():
    tensor, file = torch.arange(6.0, device="cuda:1")[2:], io.BytesIO()
    torch.save(tensor, file)
    for again in (torch.load(io.BytesIO(file.getvalue())), copy.deepcopy(tensor)):
        assert again.device == tensor.device
        assert again.equal(tensor)
