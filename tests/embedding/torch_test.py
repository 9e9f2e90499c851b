"""The backend against eager PyTorch: training, layouts, shapes, fallbacks and DDP."""

import copy
import warnings

import pytest
import torch
import torch.nn.functional as F
from fusor.torch import FallbackWarning
from torch import nn
from torch.testing import assert_close


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1, bias=False),
            nn.BatchNorm2d(8),
            nn.ReLU(True),
            nn.MaxPool2d(3, 2, 1),
        )
        self.block = nn.Sequential(
            nn.Conv2d(8, 8, 3, padding=1, groups=2), nn.Tanh(), nn.BatchNorm2d(8)
        )
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5))

    def forward(self, x):
        x = self.stem(x)
        return self.head(F.relu(x + self.block(x)))


def fuse(function, **options):
    return torch.compile(function, backend="fusor", **options)


def train(
    model, forward, device, sizes=(4, 4, 4), layout=torch.contiguous_format, autocast=None, seed=1
):
    """The losses, and the state at the end."""
    torch.manual_seed(seed)
    optimizer, losses = torch.optim.SGD(model.parameters(), 0.05, momentum=0.9), []
    for size in sizes:
        x = torch.randn(size, 3, 12, 12, device=device).contiguous(memory_format=layout)
        with torch.autocast(device, autocast, enabled=autocast is not None):
            loss = F.cross_entropy(forward(x), torch.arange(size, device=device) % 5)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return {"losses": torch.stack(losses), **model.state_dict()}


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_training_and_then_inference_match(device, layout, segments):
    eager = Net().to(device, memory_format=layout)
    model = copy.deepcopy(eager)
    fused = fuse(model)
    assert_close(
        train(model, fused, device, layout=layout), train(eager, eager, device, layout=layout)
    )
    assert len(segments) == 2

    x = torch.randn(4, 3, 12, 12, device=device)
    with torch.inference_mode():
        assert_close(fused.eval()(x), eager.eval()(x))
    assert_close(
        train(model, fused, device), train(eager, eager, device)
    )  # With frozen statistics.


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_autocast_is_as_close_to_f32_as_pytorchs(device, dtype):
    exact = Net().to(device, memory_format=torch.channels_last)
    eager, model = copy.deepcopy(exact), copy.deepcopy(exact)
    options = {"device": device, "layout": torch.channels_last, "sizes": [32] * 3}
    want = train(exact, exact, **options)

    def error(state):
        return torch.cat([(state[name] - want[name]).flatten() for name in want]).norm()

    ours = error(train(model, fuse(model), autocast=dtype, **options))
    assert 0 < ours < 2 * error(train(eager, eager, autocast=dtype, **options))


def test_each_new_shape_compiles_once(device, segments):
    eager = Net().to(device)
    model, sizes = copy.deepcopy(eager), (4, 3, 5, 3, 5)
    assert_close(train(model, fuse(model), device, sizes), train(eager, eager, device, sizes))
    assert len(segments) == 6


def test_more_shapes_than_pytorchs_recompile_limit(device, segments):
    function = fuse(lambda x, n: (x[1:].flatten().tanh() / x.shape[0] + n, n + x.shape[1]))
    for n in range(2, 14):
        x = torch.randn(n, n + 1, device=device)
        assert_close(function(x, n), (x[1:].flatten().tanh() / n + n, 2 * n + 1))
    assert len(segments) < 12


def test_an_unsupported_op_runs_in_pytorch_with_a_warning_for_each_line(device, segments):
    def function(x):
        y = torch.special.bessel_j0(x.exp().t()).t()
        return torch.special.bessel_j0(y + 1) * x.cos()

    x = torch.randn(4, 5, device=device)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            assert_close(fuse(function)(x), function(x))
    ours = [str(each.message) for each in caught if each.category is FallbackWarning]
    assert ours == ["aten.special_bessel_j0.default runs in PyTorch: Fusor has no rule for it"] * 2
    assert len(segments) == 3


PARTLY_SUPPORTED = {
    "noise": lambda x: torch.fft.rfft(x * torch.poisson(x.detach().abs())).abs().sum(1) + 1,
    "a negated view": lambda x: torch.linalg.svdvals(torch.complex(x, x * 2).conj().imag) + 1,
    "sizes that are traced wrongly": lambda x: x.index_fill(
        -1, torch.tensor([1, 3, 0], device=x.device), x.sum()
    ),
}


@pytest.mark.parametrize("case", PARTLY_SUPPORTED)
def test_values_and_gradients_are_right_across_fallbacks(device, case):
    x, results = torch.randn(1, 2, 4, 8, device=device, requires_grad=True), []
    with pytest.warns(FallbackWarning):
        for each in (PARTLY_SUPPORTED[case], fuse(PARTLY_SUPPORTED[case])):
            torch.manual_seed(1)
            results.append((y := each(x), torch.autograd.grad(y.tanh().sum(), x)))
    assert_close(*results)


def test_results_share_memory_and_strides_as_in_pytorch(device):
    def function(x, state):
        state.mul_(2).add_(x.sum())
        y = x.sin()
        return x[1:], y, y.t()[0], x.permute(1, 0).cos(), x[:1].exp().expand(3, 4)

    x, states = torch.randn(3, 4, device=device), torch.ones(2, 9, device=device)
    got, want = fuse(function)(x, states[0, 1::2]), function(x, states[1, 1::2])
    assert_close(got, want, check_stride=True)
    assert_close(states[0], states[1])
    assert got[0].data_ptr() == x[1:].data_ptr() and got[2].data_ptr() == got[1].data_ptr()


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_a_training_step_replays_in_a_cuda_graph(device):
    eager = Net().to(device)
    model, x = copy.deepcopy(eager), torch.randn(64, 3, 64, 64, device=device)
    fused = fuse(model)

    def step(module):
        module.zero_grad()
        module(x).square().mean().backward()

    with torch.cuda.stream(side := torch.cuda.Stream()):
        side.wait_stream(torch.cuda.default_stream())
        for module in (eager, fused):
            step(module)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        step(fused)
    for _ in range(3):
        x.normal_()
        graph.replay()
        step(eager)
        assert_close(
            [p.grad for p in model.parameters()],
            [p.grad for p in eager.parameters()],
            rtol=1e-4,
            atol=1e-5,
        )
    assert_close(model.state_dict(), eager.state_dict())


def ddp_worker(rank, store, device):
    warnings.simplefilter("error", FallbackWarning)
    torch.backends.cudnn.allow_tf32 = False
    torch.distributed.init_process_group("gloo", f"file://{store}", world_size=2, rank=rank)
    states = []
    for wrap in (fuse, lambda model: model):
        torch.manual_seed(0)
        model = Net().to(device)
        # More than one bucket of gradients, so that PyTorch splits the graph.
        wide = nn.Linear(8, 640), nn.Linear(640, 640), nn.Linear(640, 640), nn.Linear(640, 8)
        model.head.insert(2, nn.Sequential(*wide).to(device))
        parallel = nn.parallel.DistributedDataParallel(model, bucket_cap_mb=1)
        states.append(train(model, wrap(parallel), device, seed=rank))
    del parallel  # If it outlives the group, it waits for gloo's threads while it holds the GIL.
    assert_close(*states)
    mine = states[0]["head.3.weight"].cpu()
    torch.distributed.broadcast(first := mine.clone(), 0)
    assert_close(mine, first, rtol=0, atol=0)
    torch.distributed.destroy_process_group()


def test_two_ddp_processes_match_eager_ddp(device, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.multiprocessing.spawn(ddp_worker, (tmp_path / "store", device), nprocs=2)


def test_the_example_learns(python):
    losses = [float(loss) for loss in python("examples/torch_training.py").split()]
    assert losses[-1] < losses[0] / 4
