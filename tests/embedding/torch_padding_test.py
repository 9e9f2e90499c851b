"""Sizes that run padded to a bound. Nothing of the padding may show."""

import copy
import math
import random
import warnings

import pytest
import torch
import torch.nn.functional as F
from fusor.torch._varying import bounds, movement, plan
from torch import nn
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import checkpoint

EDGES = (3, 4, 5, 8, 9, 1, 16, 17, 2)


@pytest.fixture(autouse=True)
def padded_calls(monkeypatch):
    """Pads from the first size on, and with the worst values. It lists the calls."""
    calls, enlarged, call = [], plan._enlarged, plan.PaddedPlan.__call__

    def poisoned(tensor, layout):
        padded = enlarged(tensor, layout)
        if padded.data_ptr() != tensor.data_ptr():
            padded.fill_(torch.nan if tensor.is_floating_point() else 99)
            plan._corner(padded, tensor.shape).copy_(tensor)
        return padded

    monkeypatch.setattr(bounds, "FIRST_VALUES", 0)
    monkeypatch.setattr(plan, "_enlarged", poisoned)
    monkeypatch.setattr(plan.PaddedPlan, "__call__", lambda *x: calls.append(0) or call(*x))
    with torch._dynamo.config.patch(recompile_limit=64):
        yield calls


def fuse(function):
    return torch.compile(function, backend="fusor", dynamic=True, fullgraph=True)


def strides(x):
    return [stride for size, stride in zip(x.shape, x.stride(), strict=True) if size > 1]


def assert_alike(fused, function, *arguments, weights=((), ())):
    """In results, their strides, and gradients."""
    leaves = [x.requires_grad_() for x in arguments if x.is_floating_point()]
    results = [tree_leaves(each(*arguments)) for each in (fused, function)]
    assert_close(*results)
    results = [[*filter(torch.is_tensor, each)] for each in results]
    assert [*map(strides, results[0])] == [*map(strides, results[1])]
    seeds = [torch.randn_like(y) for y in results[1] if y.requires_grad]
    if seeds:
        gradients = [
            torch.autograd.grad(
                [y for y in ys if y.requires_grad], [*leaves, *own], seeds, materialize_grads=True
            )
            for ys, own in zip(results, weights, strict=True)
        ]
        assert_close(*gradients)


def randn(device, *dims):
    return torch.randn(dims, device=device, dtype=torch.float64)


def reverse(x):
    return torch.arange(x.shape[1] - 1, -1, -1, device=x.device)


# Each keeps the rank of a tensor of batch, length and features.
STEPS = {
    "elementwise": lambda x: x.sin() * x.sigmoid() + x.shape[1],
    "softmax": lambda x: x.softmax(1) + x.log_softmax(0),
    "mean": lambda x: x - x.mean((0, 1)) + x.sum() / x.numel(),
    "variance": lambda x: x * x.var(1, correction=0, keepdim=True),
    "extremes": lambda x: x.amax(1, keepdim=True) - x.min(0).values + x * (x > 9).any(),
    "product": lambda x: x @ x.mT @ x / x.shape[1],
    "cumsum": lambda x: x.cumsum(1).flip(1),
    "concatenate": lambda x: torch.cat([x, x[:, :1].cos(), x.tanh()], 1),
    "stride": lambda x: x[:, ::2],
    "last": lambda x: x + x[:, -1:] * x[-1],
    "pad": lambda x: F.pad(x, (0, 0, 2, 1), value=0.5),
    "swap": lambda x: x.transpose(0, 1),
    "reshape": lambda x: x.reshape(x.shape[1], x.shape[0], -1),
    "flatten": lambda x: x.flatten(0, 1).cumsum(0).view_as(x),
    "linear": lambda x: F.linear(
        F.linear(x, x[0, :1].expand(4, 4), x[0, 0]).tanh(), x[1, :1].expand(4, 4)
    ),
    "rows": lambda x: (x.flatten(0, 1) - x.flatten(0, 1).mean(0)).softmax(0).view_as(x),
    "index": lambda x: x[:, reverse(x)] + x.index_select(1, reverse(x) // 2),
    "mask": lambda x: (x @ x.mT).tril() @ x,
    "norm": lambda x: F.layer_norm(x, x.shape[-1:]) + F.normalize(x, dim=1),
    "roll": lambda x: x.roll(1, 1),
    "attention": lambda x: F.scaled_dot_product_attention(*[x[:, None]] * 3)[:, 0],
}


@pytest.mark.parametrize("step", STEPS)
def test_each_kind_of_op_runs_padded(device, padded_calls, step):
    def function(x):
        torch._check(x.shape[2] == 4)
        return STEPS[step](x.exp()).cos()

    assert_alike(fuse(function), function, randn(device, 3, 5, 4))
    assert len(padded_calls) == 2


@pytest.mark.parametrize("seed", range(6))
def test_random_graphs_on_both_sides_of_each_edge(device, padded_calls, seed):
    steps = random.Random(seed).sample(list(STEPS.values()), 3)

    def function(x):
        for step in steps:
            x = step(x)
        return x * 2

    fused = fuse(function)
    for batch, length in zip((2, 3, 4, 3, 2, 2, 1, 3, 5), EDGES, strict=True):
        x = randn(device, batch, length, 6)
        torch._dynamo.mark_static(x, 2)
        assert_alike(fused, function, x)
    assert len(padded_calls) >= len(EDGES)


def alibi(x):
    bias = 900 * torch.arange(x.shape[2], device=x.device, dtype=x.dtype)
    return F.scaled_dot_product_attention(x, x, x, bias.view(1, 1, 1, -1))


def weight(x, *dims):
    return torch.arange(math.prod(dims), device=x.device, dtype=x.dtype).view(dims).sin()


# Each takes an image whose height is a multiple of 3.
CORNERS = {
    "views of one result": lambda x: ((y := x * 2), y[:, :, -1], y.flatten(2)[:, 1:]),
    "a size that is 1 for now": lambda x: x + x[:, :, ::20],
    "a size that is 0 for now": lambda x: x[:, :, x[0, 0, : x.shape[2] // 16, 0].long()].sum() + x,
    "a size that shrinks": lambda x: x.sum(2, True) * weight(x, 20, 1)[x.shape[2] :].sum(),
    "a high bias": alibi,
    "keys with another bound": lambda x: F.scaled_dot_product_attention(
        x[:, :, :2], x[:, :, ::3].repeat_interleave(3, 2), x
    ),
    "a pool that leaves one row": lambda x: F.max_pool2d(x, 8, padding=1).flatten(1),
    "a pool that rounds up": lambda x: F.max_pool2d(x, 2, 2, 1, ceil_mode=True),
    "down and up": lambda x: (
        x
        + F.conv_transpose2d(F.conv2d(x, w := weight(x, 2, 2, 3, 1), None, (3, 1)), w, None, (3, 1))
    ),
    "an instance norm": lambda x: F.instance_norm(x),
    "twice the size": lambda x: F.interpolate(x, scale_factor=2),
    "two indices": lambda x: x[:, :, torch.arange(x.shape[2], device=x.device), x[0, 0].argmax(1)],
    "a limit": lambda x: (x * 9).clamp(0, x.shape[2] - 2),
    "a number from the data": lambda x: (x * 2, (x > 0).sum().item()),
}


@pytest.mark.parametrize("corner", CORNERS)
def test_sizes_that_are_related_only_by_guards(device, padded_calls, corner):
    fused = torch.compile(CORNERS[corner], backend="fusor", fullgraph=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*_local_scalar_dense")
        for height in (9, 15, 18):
            x = randn(device, 2, 2, height, 8)
            torch._dynamo.maybe_mark_dynamic(x, 2)
            assert_alike(fused, CORNERS[corner], x)
    assert padded_calls or corner in ("a size that shrinks", "a number from the data")


def test_a_size_that_padding_would_make_negative_is_compiled_as_it_is(device):
    def convolve(x, weight):
        return F.conv2d(x, weight, dilation=2)

    assert_alike(fuse(convolve), convolve, randn(device, 3, 3, 4, 4), randn(device, 5, 3, 2, 2))


def test_results_share_memory_just_as_in_eager(device, padded_calls):
    def function(cache, x):
        n = len(x)
        cache[0, :n], cache[1, :n] = x, -x
        return cache[0, :n], cache[1, :n], x.new_full((), n), x.new_full((1,), n)

    cache, x = torch.zeros(2, 16, device=device), torch.ones(7, device=device)
    torch._dynamo.mark_dynamic(x, 0)
    results = torch.compile(function, backend="fusor")(cache, x)
    results[1].mul_(2), results[2].zero_()
    assert [y.tolist() for y in results] == [[1] * 7, [-2] * 7, 0, [7]]
    assert cache.sum(1).tolist() == [7, -14] and len(padded_calls) == 1


def test_a_batch_norm_network_keeps_its_statistics(device, padded_calls):
    layers = nn.Conv2d(3, 4, 3, 2, 1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    head = nn.Conv2d(4, 4, 3, 1, 1), nn.AvgPool2d(2, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    eager = nn.Sequential(*layers, *head).to(device, torch.float64)
    model = copy.deepcopy(eager)
    fused, weights = fuse(model), [list(each.parameters()) for each in (model, eager)]
    for dims in ((2, 3, 10, 13), (4, 3, 14, 9), (5, 3, 18, 17)):
        assert_alike(fused, eager, randn(device, *dims), weights=weights)
    assert_close(model.state_dict(), eager.state_dict())
    assert len(padded_calls) == 6


def test_a_language_model_ignores_the_labels_that_it_should(device, padded_calls):
    table = nn.Embedding(11, 8, device=device, dtype=torch.float64)
    layer = nn.TransformerEncoderLayer(8, 2, 16, 0, batch_first=True).to(table.weight)

    def loss(ids, labels):
        scores = layer(table(ids), src_key_padding_mask=labels < 0) @ table.weight.T
        return F.cross_entropy(scores.flatten(0, 1), labels.flatten())

    fused, weights = fuse(loss), [table.weight, *layer.parameters()]
    for length in (5, 7, 9):
        ids, labels = torch.randint(11, (2, 3, length), device=device)
        labels[0, -2:] = -100
        assert_alike(fused, loss, ids.clone(), labels.clone(), weights=[weights] * 2)
    assert len(padded_calls) == 6


def test_linear_layers_move_no_rows(device, monkeypatch):
    monkeypatch.setattr(movement, "take", lambda *_: pytest.fail("a reshape became a gather"))
    layers = nn.Sequential(nn.Tanh(), nn.Linear(4, 8), nn.GELU(), nn.Linear(8, 4), nn.Tanh())
    layers.to(device, torch.float64)
    fused, weights = torch.compile(layers, backend="fusor"), list(layers.parameters())
    for length in (4, 5, 7, 9):
        assert_alike(fused, layers, randn(device, 3, length, 4), weights=[weights] * 2)


@pytest.mark.parametrize("moves_saved_tensors", [False, True])
def test_backward_trusts_only_the_padding_that_forward_left(
    device, monkeypatch, moves_saved_tensors
):
    layer = nn.TransformerEncoderLayer(8, 2, 16, 0, "gelu", batch_first=True, norm_first=True)
    layer.to(device, torch.float64)
    fused, weights = torch.compile(layer, backend="fusor"), list(layer.parameters())
    trusted, enlarged = [], plan._tamely_enlarged

    def watched(tensor, layout):
        padded = enlarged(tensor, layout)
        trusted.append(padded.data_ptr() == tensor.data_ptr())
        return padded

    def into_a_pool(tensor):
        pool = tensor.new_full([tensor.untyped_storage().nbytes()], torch.nan)
        return pool.as_strided(tensor.shape, tensor.stride()).copy_(tensor)

    def pack(tensor):
        is_moved = moves_saved_tensors and tensor.is_floating_point() and 0 not in tensor.stride()
        return into_a_pool(tensor) if is_moved else tensor

    monkeypatch.setattr(plan, "_tamely_enlarged", watched)
    for length in (4, 5):
        assert_alike(fused, layer, randn(device, 3, length, 8), weights=[weights] * 2)
    trusted.clear()
    with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
        assert_alike(fused, layer, randn(device, 3, 6, 8), weights=[weights] * 2)
    assert set(trusted) == {not moves_saved_tensors}


def test_a_pooled_network_is_padded_once_for_all_parities(device, monkeypatch, padded_calls):
    plans, trace = [], plan.PaddedPlan._trace
    monkeypatch.setattr(plan.PaddedPlan, "_trace", lambda *x: plans.append(0) or trace(*x))
    layers = nn.Sequential(nn.Conv2d(3, 4, 1), nn.MaxPool2d(3, 2, 1), nn.AdaptiveAvgPool2d(1))
    layers.to(device, torch.float64, memory_format=torch.channels_last)
    fused, weights = fuse(layers), list(layers.parameters())
    for height, width in ((9, 11), (10, 11), (11, 12)):
        x = randn(device, 2, height, width, 3).movedim(3, 1)
        assert_alike(fused, layers, x, weights=[weights] * 2)
    assert (len(plans), len(padded_calls)) == (2, 6)


def test_a_size_keeps_its_digits_beside_a_narrow_type(device, padded_calls):
    def function(x):
        return x / x.shape[0], x.mean(), torch.full_like(x, x.shape[0], dtype=torch.int16)

    x = torch.rand(257, device=device).bfloat16()
    assert_close(fuse(function)(x), function(x), rtol=0, atol=0)
    assert len(padded_calls) == 1


# On a GPU the failed assert would end the process's use of it.
@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_an_index_into_the_padding_is_out_of_range(device):
    fused, x = fuse(lambda x, i: x[i] * 2), torch.arange(5.0, device=device)
    assert fused(x, torch.tensor([4, -1, -5], device=device)).tolist() == [8, 8, 0]
    with pytest.raises(IndexError, match="out of (range|bounds)"):
        fused(x, torch.tensor([0, 5, 1], device=device))


def attend(x):
    return F.scaled_dot_product_attention(x, x, x, dropout_p=0.5)


RANDOM = {
    "dropout": lambda x: F.dropout(x.sin(), 0.5) + torch.randn_like(x),
    "attention": attend,
    "checkpoint": lambda x: checkpoint(lambda x: F.dropout(x.sin()), x, use_reentrant=False),
}


@pytest.mark.parametrize("program", RANDOM)
def test_random_numbers_are_those_of_the_exact_sizes(device, padded_calls, monkeypatch, program):
    x = torch.randn(2, 3, 11, 8, device=device, requires_grad=True)
    torch._dynamo.mark_dynamic(x, 2, min=2, max=16)  # A GPU leaves longer f32 attention to PyTorch.
    results = []
    for first_values in (0, 1):
        monkeypatch.setattr(bounds, "FIRST_VALUES", first_values)
        torch.compiler.reset()
        torch.manual_seed(1)
        y = torch.compile(RANDOM[program], backend="fusor")(x)
        results.append([y, *torch.autograd.grad(y.square().sum(), x)])
    assert_close(*results, rtol=1e-4, atol=1e-5)  # The sums have other orders.
    assert len(padded_calls) == 2


@pytest.mark.parametrize("regular", ["forward", "backward"])
def test_one_pass_may_be_exact_while_the_other_is_padded(
    device, padded_calls, monkeypatch, regular
):
    def function(x):
        return (x @ x.mT).softmax(0).tanh()

    fused, x = fuse(function), randn(device, 5, 3).requires_grad_()
    monkeypatch.setattr(bounds, "FIRST_VALUES", int(regular == "forward"))
    y = fused(x)
    monkeypatch.setattr(bounds, "FIRST_VALUES", int(regular == "backward"))
    assert_close(*(torch.autograd.grad(each[0, 1], x) for each in (y, function(x))))
    assert len(padded_calls) == 1


def test_what_cannot_be_padded_is_compiled_for_each_size(device, padded_calls, caplog):
    caplog.set_level("INFO", "fusor")

    def function(x, counts):
        counts += 1
        return x.sort().values, counts[1:]

    fused = fuse(function)
    for length in (5, 6):
        x, counts = torch.randn(length, device=device), torch.zeros(length, device=device)
        ordered, rest = fused(x, counts)
        assert_close(ordered, x.sort().values)
        assert counts.tolist() == [1] * length and rest._base is counts
    assert not padded_calls
    assert "for 6 as they are, since it writes to an argument whose size varies" in caplog.text
