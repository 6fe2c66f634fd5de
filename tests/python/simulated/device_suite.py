"""What holds once the simulator has started. test_sim_device.py runs these in a fresh process."""

import copy
import io
import pickle
import threading

import kernels
import pytest
import torch
import triton
import triton.language as tl
from kernels import line_of, scale, total
from torch import nn
from torch.nn import functional

from opsweep import sim

# As in a session that has used PyTorch before it starts the simulator.
torch.ones(1, requires_grad=True).sum().backward()
simulator = sim.start()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(17)


def randn(*shape, **options):
    return torch.randn(*shape, device="cuda", **options)


def test_an_overrun_names_its_line_and_tensor_and_spares_live_tensors():
    x = randn(300)
    with simulator.case() as observed, pytest.raises(sim.KernelError, match="y_ptr"):
        scale(x, masked=False)
    (fault,) = pickle.loads(pickle.dumps(observed)).faults
    assert (fault.kind, fault.file, fault.line) == (
        "out_of_bounds",
        kernels.__file__,
        line_of("store"),
    )
    assert fault.message.endswith("element 300 of y_ptr, which has 300")
    with simulator.case() as observed:
        assert torch.equal(scale(x), 2 * x)
    assert (observed.faults, observed.launches) == ([], 1)


def test_a_label_is_given_beside_the_parameters_name():
    x = randn(300)
    simulator.name(x, "input x")
    with simulator.case() as observed, pytest.raises(sim.KernelError):
        scale(x, n=301)
    assert "of x_ptr (input x), which has 300" in observed.faults[0].message


@pytest.mark.parametrize("schedule", range(4))
def test_a_race_is_found_under_every_schedule_and_an_atomic_is_none(schedule):
    x = randn(1024)
    with simulator.case(schedule=schedule) as racy:
        total(x, atomic=False)
    with simulator.case(schedule=schedule) as atomic:
        torch.testing.assert_close(total(x), x.sum())
    assert [(fault.kind, fault.line) for fault in racy.faults] == [("race", line_of("update"))]
    assert atomic.faults == []


def test_a_finding_outside_any_case_is_raised():
    with pytest.raises(sim.KernelError, match="race"):
        total(randn(512), atomic=False)


def test_spare_threads_of_an_in_place_kernel_do_not_race():
    x = randn(8)
    expected = x.tanh()
    kernels.tanh_kernel[(1,)](x, 8)
    torch.testing.assert_close(x, expected)


def test_copies_of_a_sum_that_change_layout_do_not_race():
    @triton.jit
    def decay(u_ptr, y_ptr):
        rows = tl.arange(0, 4)
        tile, y = rows[:, None] * 32 + tl.arange(0, 32), tl.load(y_ptr + rows)
        for k in range(tl.num_programs(0) + 1):
            y = y * 0.5 + tl.sum(tl.load(u_ptr + tile + k) * tl.load(u_ptr + 256 + tile), 1)
        tl.store(y_ptr + rows, y)

    with simulator.case() as observed:
        for _ in range(5):
            decay[(1,)](randn(384), randn(4))
    assert (observed.launches, observed.faults) == (5, [])


def test_the_code_of_tl_sum_belongs_to_the_line_that_calls_it():
    with simulator.case(coverage=True) as observed:
        total(randn(256))
    (coverage,) = observed.coverage
    assert {file for file, _ in coverage.lines} == {kernels.__file__}
    assert coverage.reached[coverage.lines.index((kernels.__file__, line_of("sum")))]


def test_what_a_kernel_does_not_write_is_poison():
    assert scale(randn(300), n=299).isnan().nonzero().tolist() == [[299]]


def test_garbage_is_a_fault_where_it_leaves_the_device_and_not_where_it_is_dropped():
    x = torch.empty(300, device="cuda")
    x[::2] = 1
    with simulator.case() as dropped:
        y = scale(x) + 1
        assert y[::2].tolist() == [3] * 150
        assert torch.where(torch.arange(300, device="cuda") % 2 == 0, y, 0).sum() == 450
    with simulator.case() as used:
        (scale(x) + 1).half().cpu()
    assert dropped.faults == []
    (fault,) = used.faults
    assert (fault.kind, fault.line, fault.other_line) == (
        "uninitialized_read",
        line_of("store"),
        line_of("load"),
    )


def test_pytorchs_operators_initialise_what_they_write():
    written = [torch.empty(2, 64, device="cuda") for _ in range(4)]
    written[0].normal_()
    written[1].t().copy_(torch.ones(64, 2))
    torch.add(written[0], 1, out=written[2].resize_(0))
    torch._foreach_zero_(written[3:])
    norm = nn.BatchNorm1d(64).cuda()
    norm(written[0])
    for x in (*written, norm.running_mean, functional.pad(written[0], (1, 1))):
        with simulator.case() as observed:
            assert torch.equal(scale(x).cpu(), 2 * x.cpu())
        assert observed.faults == []


def test_ptx_that_the_simulator_lacks_is_no_fault():
    with simulator.case() as observed, pytest.raises(sim.Unsimulated, match="txq"):
        kernels.texture_kernel[(1,)](torch.zeros(1, device="cuda"))
    assert observed.faults == []
    assert [finding.line for finding in observed.unsimulated] == [line_of("texture")]


def test_an_operator_with_no_cpu_kernel_is_no_fault():
    with simulator.case() as observed, pytest.raises(NotImplementedError):
        torch.ops.aten._thnn_fused_gru_cell(randn(1, 3), randn(1, 3), randn(1, 1))
    assert observed.faults == []
    assert "aten::_thnn_fused_gru_cell" in observed.unsimulated[0].message


def test_a_tensor_on_the_wrong_device_is_refused_as_on_a_gpu():
    with pytest.raises(ValueError, match="x_ptr .*cpu tensor"):
        scale(torch.ones(4))
    with pytest.raises(RuntimeError, match="same device"):
        randn(4) + torch.ones(4)
    with pytest.raises(RuntimeError, match="no cuda:1"):
        torch.ones(4, device="cuda:1")


def test_findings_in_backward_passes_of_other_threads_reach_the_case():
    class Racy(torch.autograd.Function):
        forward = staticmethod(lambda context, x: x.clone())
        backward = staticmethod(lambda context, dy: total(dy.contiguous(), atomic=False) * dy)

    def train():
        for _ in range(20):
            Racy.apply(randn(512, requires_grad=True)).sum().backward()

    with simulator.case() as observed:
        train()
        threads = [threading.Thread(target=train) for _ in range(2)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert observed.launches == 60
    assert {fault.kind for fault in observed.faults} == {"race"}


def test_autotune_takes_the_first_config_that_compiles_and_launches_once():
    @triton.autotune([triton.Config({"SIZE": size}) for size in (2, 4, 8)], key=[])
    @triton.jit
    def count(x_ptr, SIZE: tl.constexpr):
        tl.static_assert(SIZE > 2)
        tl.atomic_add(x_ptr, SIZE)

    x = torch.zeros(1, device="cuda", dtype=torch.int32)
    count[(1,)](x)
    assert x.item() == 4


def test_tuples_descriptors_and_narrow_floats_reach_a_kernel():
    from triton.tools.tensor_descriptor import TensorDescriptor

    @triton.jit
    def combine(source, pair, factor: tl.bfloat16):
        tile = source.load([0, 0]) * factor + pair[1]
        tl.store(pair[0] + tl.arange(0, 4)[:, None] * 8 + tl.arange(0, 8), tile)

    x, y = randn(4, 8), randn(4, 8)
    combine[(1,)](TensorDescriptor.from_tensor(x, [4, 8]), (y, -3), 0.5)
    torch.testing.assert_close(y, x * 0.5 - 3)


def test_a_model_trains_as_it_does_on_the_cpu():
    layers = (
        nn.Conv2d(2, 2, 3, groups=2),
        nn.RMSNorm(4),
        nn.Flatten(2),
        nn.TransformerEncoderLayer(16, 2, 8, 0),
    )
    on_host, x = nn.Sequential(*layers), torch.randn(3, 2, 6, 6)
    on_device = copy.deepcopy(copy.deepcopy(on_host).cuda())
    for model, batch in ((on_host, x), (on_device, x.cuda())):
        model(batch).sin().sum().backward()
        torch.optim.SGD(model.parameters(), 0.1).step()
    torch.save(on_device.state_dict(), file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()))
    assert all(tensor.is_cuda for tensor in loaded.values())
    torch.testing.assert_close(loaded, on_host.state_dict(), check_device=False)


def test_common_calls_of_torch_cuda_work():
    cuda = torch.cuda
    assert (cuda.get_device_name(), cuda.get_device_capability()) == ("opsweep simulator", (8, 0))
    before = cuda.memory_allocated()
    cuda.reset_peak_memory_stats()
    start, end, side = cuda.Event(enable_timing=True), cuda.Event(enable_timing=True), cuda.Stream()
    start.record()
    side.wait_stream(cuda.current_stream())
    with cuda.stream(side), cuda.device("cuda:0"):
        cuda.manual_seed(3)
        x = randn(16, 16)
    end.record(side)
    cuda.synchronize()
    assert end.query() and start.elapsed_time(end) > 0
    assert cuda.memory_allocated() - before == x.nbytes <= cuda.max_memory_allocated() - before
    assert torch.equal(x, randn(16, 16, generator=torch.Generator("cuda").manual_seed(3)))
    with torch.autocast("cuda", torch.bfloat16):
        assert (x @ x).dtype == torch.bfloat16
    assert torch.mm(x.half(), x.half(), out_dtype=torch.float).dtype == torch.float


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # of PyTorch's own imports
def test_torch_compile_launches_inductors_kernels_forward_and_backward():
    def function(x):
        return functional.softmax(x * x.sin(), -1)

    x, dy = randn(5, 33, requires_grad=True), randn(5, 33)
    with simulator.case(schedule=3) as observed:
        y = torch.compile(function, mode="reduce-overhead")(x)
        got = y, torch.autograd.grad(y, x, dy)
    assert (observed.launches, observed.faults, observed.unsimulated) == (2, [], [])
    torch.testing.assert_close(got, (function(x), torch.autograd.grad(function(x), x, dy)))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_ligers_cross_entropy_has_no_false_race():
    from liger_kernel.ops.cross_entropy import LigerCrossEntropyFunction

    x, target = randn(3, 41, requires_grad=True), torch.tensor([1, 40, 7], device="cuda")
    expected = torch.autograd.grad(functional.cross_entropy(x, target), x)
    with simulator.case(schedule=2) as observed:
        loss = LigerCrossEntropyFunction.apply(x.clone(), target, None)[0]
        torch.testing.assert_close(torch.autograd.grad(loss, x), expected)
    assert observed.launches > 0 and observed.faults == []
