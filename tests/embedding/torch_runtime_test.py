"""The backend beside the rest of PyTorch: effects, streams, flags, captures and its allocator."""

import fusor
import pytest
import torch
import torch.nn.functional as F
from fusor.torch import FallbackWarning, _segment
from torch.testing import assert_close

needs_gpu = pytest.mark.parametrize("device", ["cuda"], indirect=True)
LOG = []
WATCHED = []


@torch.library.custom_op("fusor_test::mark", mutates_args=())
def mark(name: str) -> None:
    LOG.append((name, *(x.sum().item() for x in WATCHED)))


mark.register_fake(lambda name: None)
torch.fx.node.has_side_effect(torch.ops.fusor_test.mark.default)


def fuse(function, **options):
    return torch.compile(function, backend="fusor", fullgraph=True, options=options)


@pytest.fixture
def log(monkeypatch):
    """The marks, and a "segment" for each run of one."""
    run = _segment.Segment.__call__
    monkeypatch.setattr(_segment.Segment, "__call__", lambda *a: LOG.append("segment") or run(*a))
    LOG.clear()
    WATCHED.clear()
    return LOG


@pytest.fixture
def compiles(monkeypatch):
    """The module and the options of each compile."""
    seen, original = [], fusor.compile

    def compile(module, device, **options):
        seen.append((module, options))
        return original(module, device, **options)

    monkeypatch.setattr(fusor, "compile", compile)
    return seen


@pytest.mark.parametrize("trains", [False, True])
def test_effects_keep_their_place_among_the_work(device, log, trains):
    def function(x):
        mark("lap")
        y = x.sin()
        mark("lap")
        return y.exp()

    y = fuse(function)(torch.ones(4, device=device, requires_grad=trains))
    assert log == [("lap",), "segment", ("lap",), "segment"]
    if trains:
        y.sum().backward()
        assert log[4:] == ["segment"]


def test_an_effect_sees_the_mutations_before_it(device, log):
    def function(early, late):
        early.add_(1)
        mark("between")
        late.add_(early)

    WATCHED.extend(torch.zeros(1, device=device) for _ in range(2))
    fuse(function)(*WATCHED)
    assert log == ["segment", ("between", 1, 0), "segment"]
    assert WATCHED[1].item() == 1


@needs_gpu
def test_an_event_follows_the_work_before_it(device):
    start, end = torch.Event(enable_timing=True), torch.Event(enable_timing=True)

    def timed(x):
        start.record()
        y = (x @ x).tanh()
        end.record()
        return y

    fused, x = fuse(timed, autotune=0), torch.randn(4096, 4096, device=device)
    for _ in range(2):
        fused(x)
        torch.cuda.synchronize()
    assert start.elapsed_time(end) > 0.1


@needs_gpu
def test_work_on_a_side_stream_waits_for_its_event(device):
    side, ready = torch.Stream(device), torch.Event()

    def function(x):
        with side:
            ready.wait()
            return x + 1

    fused, x = fuse(function), torch.zeros(4, device=device)
    with pytest.warns(FallbackWarning, match="switches streams"):
        for _ in range(2):
            with torch.cuda.stream(torch.cuda.Stream()):
                torch.cuda._sleep(50_000_000)
                x.add_(1)
                ready.record()
            y = fused(x)
            torch.cuda.synchronize()
    assert y.tolist() == [3] * 4


def test_a_wait_for_a_stream_is_not_dropped(device):
    stream = torch.Stream(device)

    def function(x):
        stream.synchronize()
        return x + 1

    with pytest.warns(FallbackWarning, match="call of synchronize"):
        assert fuse(function)(torch.ones(1, device=device)).item() == 2


@pytest.mark.parametrize("flag", ["algorithms", "cudnn"])
def test_deterministic_mode_times_nothing(device, compiles, flag, monkeypatch, request):
    fused, x = fuse(lambda x: x.sum(0), autotune=2), torch.ones(8, 8, device=device)
    fused(x)
    if flag == "cudnn":
        monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    else:
        request.addfinalizer(lambda: torch.use_deterministic_algorithms(False))
        torch.use_deterministic_algorithms(True)
    assert fused(x).tolist() == [8] * 8
    assert [options["autotune"] for _, options in compiles] == [2, 0]


TF32_FLAGS = {
    "matmul": (torch.backends.cuda.matmul, "allow_tf32", False, True),
    "convolution": (torch.backends.cudnn, "allow_tf32", False, True),
    "matmul precision": (torch.backends.cuda.matmul, "fp32_precision", "ieee", "tf32"),
    "convolution precision": (torch.backends.cudnn.conv, "fp32_precision", "ieee", "tf32"),
}


@pytest.mark.parametrize("flag", TF32_FLAGS)
def test_tf32_flags_hold_as_they_stand_at_each_call(device, compiles, flag, monkeypatch):
    owner, name, off, on = TF32_FLAGS[flag]
    function = torch.matmul if "matmul" in flag else lambda x, w: F.conv2d(x, w[..., :3, :3])
    dims = (64, 64, 16, 16) if "convolution" in flag else (512, 512)
    x, w = torch.randn(2, *(dims if device == "cuda" else [2] * len(dims)), device=device)
    monkeypatch.setattr(owner, name, off)
    y = fuse(lambda x, w: function(x, w), autotune=0)(x.requires_grad_(), w)
    gradients, weights = [], torch.randn_like(y)
    for value in (off, on, off):
        setattr(owner, name, value)
        gradients += torch.autograd.grad(y, x, weights, retain_graph=True)
    _, exact, rounded = (module for module, _ in compiles)
    assert exact != rounded
    assert torch.equal(gradients[0], gradients[2])
    assert torch.equal(gradients[0], gradients[1]) == (device == "cpu")


@needs_gpu
def test_scalars_and_constants_on_the_host_can_be_captured(device):
    def function(x, scale):
        shift = torch.tensor([1.0, 2.0, 3.0], device=x.device)
        return (x * scale + shift)[[2, 0]], torch.where(x > 0, x, scale)

    fused, x, scale = fuse(function), torch.randn(3, device=device), torch.tensor(0.5)
    fused(x, scale)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = fused(x, scale)
    x.normal_()
    graph.replay()
    assert_close(y, function(x, scale))
    assert_close(fused(x, scale + 1), function(x, scale + 1))


@needs_gpu
def test_a_compile_gets_the_memory_that_pytorchs_cache_holds(device, monkeypatch):
    x = torch.ones(4, device=device)
    torch.empty(1 << 28, device=device)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (16 << 20, 80 << 30))
    before = torch.cuda.memory_reserved()
    assert_close(fuse(lambda x: x + 1)(x), x + 1)
    assert torch.cuda.memory_reserved() <= before - (1 << 30)


@needs_gpu
def test_tuning_keeps_no_memory_from_pytorch(device):
    def outside_pytorch():
        free, total = torch.cuda.mem_get_info()
        return total - free - torch.cuda.memory_reserved()

    fused = torch.compile(lambda x: x.softmax(1), backend="fusor", dynamic=False)
    fused(torch.ones(4, 8, device=device))
    before = outside_pytorch()
    fused(torch.ones(1 << 15, 1 << 13, device=device))
    assert outside_pytorch() - before < 128 << 20


def test_running_out_of_memory_raises_pytorchs_error(device, monkeypatch):
    def fail(*_, **__):
        raise fusor.Error("no room for the workspace", "out_of_memory")

    monkeypatch.setattr(fusor, "compile", fail)
    with pytest.raises(torch.OutOfMemoryError, match="no room for the workspace"):
        fuse(lambda x: x + 1)(torch.ones(4, device=device))


def test_what_is_detached_stays_detached(device):
    @torch.library.custom_op("tests::needs_no_gradient", mutates_args=())
    def needs_no_gradient(x: torch.Tensor) -> torch.Tensor:
        return torch.from_dlpack(x).clone()

    needs_no_gradient.register_fake(torch.empty_like)

    def program(x):
        y = x.sum()
        return y, y.detach().unsqueeze(0), needs_no_gradient(x.detach())

    x = torch.ones(3, device=device, requires_grad=True)
    with pytest.warns(FallbackWarning, match="needs_no_gradient"):
        results = torch.compile(program, backend="fusor")(x)
    assert [y.requires_grad for y in results] == [True, False, False]
