"""Sizes and Python numbers that change from call to call."""

import gc
import weakref

import pytest
import torch
from fusor.torch import _specializer
from fusor.torch._varying import bounds
from torch.testing import assert_close

PROGRAMS = {
    "arithmetic": lambda x, n: (x * n + n) / (n + 1) - x % (2 * n + 1),
    "a narrow type": lambda x, n: ((x * 50).to(torch.uint8) + n, x.bfloat16() * (n + 255)),
    "comparisons": lambda x, n: (x * 9 < n, torch.arange(4, device=x.device) == n),
    "positions": lambda x, n: torch.arange(n, n + 4, device=x.device) * x,
    "fills": lambda x, n: x.masked_fill(x > 0.5, n).clamp(max=n - 3) + torch.full_like(x, n),
    "a float made of it": lambda x, n: x * 0.9**n + n / 7,
}


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_new_int_compiles_nothing(device, segments, program):
    fused = torch.compile(PROGRAMS[program], backend="fusor", fullgraph=True)
    x = torch.rand(4, device=device)
    for n in (2, 3, 7, 300, 40_000):
        assert_close(fused(x, n), PROGRAMS[program](x, n))
    assert len(segments) == 2


def test_a_new_float_compiles_nothing_in_either_pass(device, segments):
    fused = torch.compile(lambda x, rate, n: (x * rate * n).sin().sum(), backend="fusor")
    x = torch.rand(4, device=device, requires_grad=True)
    for n, rate in enumerate((0.1, 0.2, 0.3, 1e-3, 2.5), 2):
        (gradient,) = torch.autograd.grad(fused(x, rate, n), x)
        assert_close(gradient, (x * rate * n).cos() * rate * n)
    assert len(segments) == 4


def test_an_int_that_is_also_a_size_or_must_be_checked_is_compiled_for(device):
    fused = torch.compile(lambda x, n: (x[:n] * n, torch.full_like(x, n * 50)), backend="fusor")
    x = torch.ones(8, dtype=torch.uint8, device=device)
    for n in (2, 3, 5):
        assert [y.tolist() for y in fused(x, n)] == [[n] * n, [n * 50] * 8]
    with pytest.raises(RuntimeError, match="overflow"):
        fused(x, 6)


def test_the_sizes_that_were_used_longest_ago_are_freed(device, segments, monkeypatch):
    monkeypatch.setattr(_specializer, "MOST_PLANS", 3)
    monkeypatch.setattr(bounds, "FIRST_VALUES", 9)
    fused = torch.compile(lambda x: x + 1, backend="fusor", dynamic=True)
    for length in (2, 3, 4, 2, 5, 6, 2):
        assert fused(torch.zeros(length, device=device)).tolist() == [1] * length
    made = [*map(weakref.ref, segments)]
    segments.clear()
    gc.collect()
    assert [each() is not None for each in made] == [True, False, False, True, True]


def test_a_growing_cache_stops_compiling(device, segments):
    def step(cache, new):
        cache = torch.cat([cache, new])
        return cache, (cache @ new.T).softmax(0).T @ cache

    fused, cache = torch.compile(step, backend="fusor"), torch.randn(2, 4, device=device)
    for new in torch.randn(150, 1, 4, device=device):
        wanted = step(cache, new)
        cache, _ = results = fused(cache, new)
        assert_close(results, wanted)
    assert len(segments) <= 5


def test_a_size_that_keeps_coming_gets_an_executable_of_its_own(device, segments, monkeypatch):
    monkeypatch.setattr(bounds, "CALLS_OF_A_REGULAR", 4)
    fused = torch.compile(lambda x: x.mean(), backend="fusor", dynamic=True)
    counts = []
    for length in (2, 3, 9, 9, 10, 9, 9, 9, 10):
        assert fused(torch.ones(length, device=device)).item() == pytest.approx(1)
        counts.append(len(segments))
    assert counts == [1, 2, 3, 3, 3, 3, 4, 4, 4]
