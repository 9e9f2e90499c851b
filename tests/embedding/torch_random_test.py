"""Random ops in compiled graphs: their distributions, and that they follow PyTorch's generator."""

import math

import pytest
import scipy.stats
import torch
import torch.nn.functional as F
from fusor.torch import FallbackWarning
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

COUNT = 1 << 16
# A right generator fails one such test in this many seeds.
RARE = 1e-5


def fuse(function, **options):
    return torch.compile(function, backend="fusor", fullgraph=True, **options)


def seeded(seed, function, *arguments):
    torch.manual_seed(seed)
    return function(*arguments)


CONTINUOUS = {
    "rand": (lambda x: torch.rand(x.shape, dtype=x.dtype, device=x.device), scipy.stats.uniform()),
    "rand_like": (torch.rand_like, scipy.stats.uniform()),
    "uniform_": (lambda x: x.clone().uniform_(-2, 3), scipy.stats.uniform(-2, 5)),
    "randn": (lambda x: torch.randn(x.shape, dtype=x.dtype, device=x.device), scipy.stats.norm()),
    "randn_like": (torch.randn_like, scipy.stats.norm()),
    "normal_": (lambda x: x.clone().normal_(1, 0.5), scipy.stats.norm(1, 0.5)),
}


@pytest.mark.parametrize("case", CONTINUOUS)
def test_continuous_distributions(device, case):
    draw, law = CONTINUOUS[case]
    for dtype in (torch.float32, torch.float64):
        x = torch.empty(256, COUNT // 256, dtype=dtype, device=device).t()
        y = fuse(draw)(x)
        assert (y.dtype, y.stride()) == (dtype, draw(x).stride())
        assert scipy.stats.kstest(y.flatten().cpu(), law.cdf).pvalue > RARE
        for a, b in ((y[1:], y[:-1]), (y[:, 1:], y[:, :-1])):
            assert scipy.stats.pearsonr(a.flatten().cpu(), b.flatten().cpu()).pvalue > RARE


def test_narrow_uniform_numbers_stay_below_one(device):
    y = fuse(torch.rand_like)(torch.empty(COUNT, dtype=torch.bfloat16, device=device))
    assert y.min() >= 0 and y.max() == 1 - 2**-8


@pytest.mark.parametrize("dtype", [torch.int64, torch.uint8, torch.float32])
def test_integers_are_even_and_fill_their_range(device, dtype):
    y = fuse(lambda x: torch.randint_like(x, 3, 10))(torch.empty(COUNT, dtype=dtype, device=device))
    values, counts = y.unique(return_counts=True)
    assert y.dtype == dtype and values.tolist() == list(range(3, 10))
    assert scipy.stats.chisquare(counts.cpu()).pvalue > RARE


def test_integers_of_the_widest_range(device):
    y = fuse(lambda: torch.randint(-(2**63), 2**63 - 1, (COUNT,), device=device))()
    assert scipy.stats.kstest((y.double() / 2.0**64).cpu(), "uniform", (-0.5, 1)).pvalue > RARE


def test_bernoulli_has_its_chances(device):
    chances = torch.tensor([0, 0.01, 0.5, 0.9, 1], device=device)
    rows = chances[:, None].expand(5, COUNT)

    def draw(rows):
        each = [torch.empty_like(rows[0]).bernoulli_(p) for p in (0.0, 0.01, 0.5, 0.9, 1.0)]
        return torch.stack(each), torch.bernoulli(rows), torch.empty_like(rows).bernoulli_(rows)

    for y in fuse(draw)(rows):
        for hits, chance in zip(y.sum(1).tolist(), chances.tolist(), strict=True):
            assert scipy.stats.binomtest(int(hits), COUNT, chance).pvalue > RARE


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
@pytest.mark.parametrize("chance", [-0.1, 1.5, math.nan])
def test_a_chance_out_of_range_is_an_error(device, chance):
    with pytest.raises(RuntimeError, match="bernoulli: a probability is not between 0 and 1"):
        fuse(torch.bernoulli)(torch.tensor([0.5, chance]))


@pytest.mark.parametrize("dynamic", [False, True])
def test_dropout_makes_its_mask_again_in_backward(device, segments, dynamic):
    def twice(x):
        return F.dropout(x, 0.25), F.dropout(x.t(), 0.25).t()

    x, saved = torch.ones(256, 255, device=device, requires_grad=True), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        first, second = fuse(twice, dynamic=dynamic)(x)
    assert sum(each.numel() for each in saved) == 2
    assert_close(torch.autograd.grad((first + 2 * second).sum(), x)[0], first + 2 * second)
    assert len(segments) == 2
    assert_close(first.unique(), torch.tensor([0, 4 / 3], device=device))
    for kept, chance in ((first, 0.75), (second, 0.75), (first * second, 0.75**2)):
        assert scipy.stats.binomtest(int(kept.count_nonzero()), x.numel(), chance).pvalue > RARE


def noisy(x):
    return F.dropout(x.sin(), 0.5) * torch.rand_like(x) + torch.randn_like(x)


def test_the_generator_decides(device):
    fused, x = fuse(noisy), torch.ones(64, device=device)
    first, later = seeded(1, fused, x), [fused(x) for _ in range(4)]
    assert len({tuple(y.tolist()) for y in (first, *later, seeded(2, fused, x))}) == 6
    assert torch.equal(seeded(1, fused, x), first)


def test_setting_the_generator_inside_the_function(device):
    def twice(x):
        with torch.random.fork_rng([0] if x.is_cuda else []):
            first = torch.rand_like(x)
        return first, torch.rand_like(x)

    assert torch.equal(*torch.compile(twice, backend="fusor")(torch.ones(8, device=device)))


CHECKPOINTS = {
    "inside": lambda: fuse(lambda x: checkpoint(noisy, x, use_reentrant=False)),
    "outside": lambda: lambda x: checkpoint(fuse(noisy), x, use_reentrant=False),
    "reentrant": lambda: lambda x: checkpoint(fuse(noisy), x, use_reentrant=True),
}


@pytest.mark.parametrize("case", CHECKPOINTS)
def test_checkpoints_repeat_the_numbers(device, case):
    results = []
    for function in (fuse(noisy), CHECKPOINTS[case]()):
        x = torch.ones(64, device=device, requires_grad=True)
        (y := seeded(3, function, x)).sum().backward()
        results.append((y, x.grad))
    assert_close(*results)


def test_compiled_autograd_with_another_backend(device):
    x = torch.ones(64, device=device, requires_grad=True)
    y = fuse(lambda x: F.dropout(x * x))(x)
    with torch._dynamo.compiled_autograd._enable(torch.compile(backend="aot_eager")):
        y.sum().backward()
    assert_close(x.grad, 2 * y.detach())


def test_numbers_drawn_in_backward_are_new_each_time(device):
    class Noise(torch.autograd.Function):
        @staticmethod
        def forward(_, x):
            return x + torch.rand_like(x)

        @staticmethod
        def backward(_, dy):
            return dy * torch.rand_like(dy)

    x = torch.ones(8, device=device, requires_grad=True)
    y = fuse(lambda x: Noise.apply(x).sum())(x)
    first, second = (torch.autograd.grad(y, x, retain_graph=True)[0] for _ in range(2))
    assert not torch.equal(first, second)


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_each_replay_of_a_cuda_graph_draws_anew(device):
    fused, x = fuse(noisy), torch.ones(64, device=device)
    wanted = [seeded(5, fused, x), fused(x)]
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = fused(x)
    torch.manual_seed(5)
    for each in wanted:
        graph.replay()
        assert torch.equal(y, each)


def test_eagers_numbers_on_request(device):
    x = torch.ones(64, device=device)
    with torch._inductor.config.patch(fallback_random=True), pytest.warns(FallbackWarning):
        assert_close(seeded(1, fuse(noisy), x), seeded(1, noisy, x))


@pytest.mark.filterwarnings("ignore::fusor.torch.FallbackWarning")
def test_numbers_take_a_size_that_tracing_gets_wrong(device):
    compiled = torch.compile(lambda x: torch.rand_like(torch._unique(x)[0]), backend="fusor")
    assert compiled(torch.arange(3.0, device=device)).shape == (3,)


@pytest.mark.filterwarnings("ignore::fusor.torch.FallbackWarning")
def test_chances_of_too_high_a_rank_are_refused(device):
    compiled = torch.compile(lambda x, chances: x.bernoulli_(chances), backend="fusor")
    with pytest.raises(RuntimeError, match="expand"):
        compiled(torch.empty(3, device=device), torch.ones(1, 3, device=device))
