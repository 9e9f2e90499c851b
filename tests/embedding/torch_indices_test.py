"""An index that is out of range fails as it does in eager PyTorch."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

# Each takes x: f32[3,4] and two indices for a dimension of size 3.
WRAPPING = {
    "index": lambda x, i: x.t()[:, i.int()],
    "index_put": lambda x, i: x.index_put((i,), x[:2], accumulate=True),
    "index_fill": lambda x, i: x.t().index_fill(1, i, -1.0),
    "take": lambda x, i: x[:, 0].take(i),
}
STRICT = {
    "embedding": lambda x, i: F.embedding(i, x),
    "gather": lambda x, i: x.gather(0, i[None]),
    "index_add": lambda x, i: x.index_add(0, i, x[:2]),
    "index_copy": lambda x, i: x.clone().index_copy_(0, i, x[:2]),
    "index_select": lambda x, i: x.index_select(0, i),
    "max_unpool2d": lambda x, i: F.max_unpool1d(x[:1, :2], i[None], 2, 1),
    "nll_loss": lambda x, i: F.cross_entropy(x.t()[:2], i, x[:, 0].abs()),
    "nll_loss of images": lambda x, i: F.nll_loss(x[None, :, None, :2], i[None, None]),
    "one_hot": lambda x, i: F.one_hot(i, 3),
    "scatter": lambda x, i: x.scatter(0, i[None], x),
    "scatter of a number": lambda x, i: x[:, :2].scatter(0, i[None], 1.0),
    "scatter_add": lambda x, i: x.scatter_add(0, i[None], x),
}


def fuse(function):
    return torch.compile(function, backend="fusor", fullgraph=True)


@pytest.fixture
def assert_refused(device, monkeypatch):
    """A real assert on the GPU would end its use by this process."""
    asserts = []
    if device == "cuda":
        monkeypatch.setattr(torch, "_assert_async", lambda *given: asserts.append(given))

    def check(call, op, index, size):
        if device == "cpu":
            with pytest.raises(IndexError, match=f"{op}: index {index} .* size {size}") as caught:
                call()
            assert isinstance(caught.value, RuntimeError)
        else:
            asserts.clear()
            call()
            ((is_well, message),) = asserts
            assert not is_well and f"{op} with size {size}" in message

    return check


@pytest.mark.parametrize("case", WRAPPING | STRICT)
def test_each_op_takes_the_indices_that_eager_does(device, case, assert_refused):
    function, x = (WRAPPING | STRICT)[case], torch.randn(3, 4, device=device)
    fused, lowest = fuse(function), -3 if case in WRAPPING else 0
    for index in (lowest, 2):
        indices = torch.tensor([1, index], device=device)
        assert_close(fused(x, indices), function(x, indices))
    for index in (lowest - 1, 3):
        indices = torch.tensor([1, index], device=device)
        assert_refused(lambda i=indices: fused(x, i), case.split()[0], index, 3)


def test_an_index_is_not_narrowed_before_it_is_checked(device, assert_refused):
    x, i = torch.randn(3, device=device), torch.tensor([2**32 + 1], device=device)
    assert_refused(lambda: fuse(lambda x, i: x[i])(x, i), "index", 2**32 + 1, 3)


def test_the_culprit_is_named_among_several_ops(device, assert_refused):
    x, i = torch.randn(5, 3, device=device), torch.tensor([4], device=device)
    fused = fuse(lambda x, i: x[i].sum() + x.index_select(1, i).sum() + x[[0, 1]].sum())
    assert_refused(lambda: fused(x, i), "index_select", 4, 3)


def test_a_constant_index_is_checked(device, assert_refused):
    fused = fuse(lambda x: x.index_select(0, torch.arange(4, device=device)))
    assert_refused(lambda: fused(torch.ones(3, device=device)), "index_select", 3, 3)


def test_only_the_ignored_label_may_be_out_of_range(device, assert_refused):
    def loss(x, labels):
        return F.cross_entropy(x, labels, ignore_index=7)

    x, fused = torch.randn(2, 3, device=device, requires_grad=True), fuse(loss)
    labels = torch.tensor([7, 1], device=device)
    assert_close(*(torch.autograd.grad(each(x, labels), x) for each in (fused, loss)))
    assert_refused(lambda: fused(x, labels - 101), "nll_loss", -100, 3)


def test_indices_that_are_known_to_fit_are_not_checked(device, segments):
    def function(x):
        best = x.gather(1, x.argmax(1, keepdim=True))
        return best, x[torch.tensor([2, -1])], x[torch.arange(3, device=device)], x.roll(1, 0)

    x = torch.randn(3, 4, device=device)
    assert_close(fuse(function)(x), function(x))
    assert [segment._verdicts.layouts for segment in segments] == [[]]


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_a_check_does_not_wait_for_the_gpu(device):
    fused, x = fuse(lambda x, i: F.embedding(i, x)), torch.randn(3, 4, device=device)
    fused(x, rows := torch.tensor([1, 2], device=device))
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = fused(x, rows)
    graph.replay()
    assert_close(y, x[1:])


ON_THE_GPU = """
import os, torch
fused = torch.compile(lambda x, i: x[i] + 1, backend="fusor", options={"autotune": 0})
try:
    print(fused(torch.ones(3).cuda(), torch.tensor([3]).cuda()).item(), flush=True)
except RuntimeError as error:
    print(error, flush=True)
os._exit(0)
"""


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_no_result_can_be_read_after_a_bad_index(device, python):
    assert "device-side assert" in python("-c", ON_THE_GPU)


@pytest.mark.parametrize("dim", [0, 1, -1])
@pytest.mark.parametrize("shared", [(), (0,), (2,), (0, 1), (1, 2)])
@pytest.mark.parametrize("sizes", [(3, 40, 6), (2, 40, 5)], ids=["whole", "a part"])
def test_gather_and_its_gradient_with_repeated_indices(device, dim, shared, sizes):
    x = torch.randn(3, 40, 6, device=device, requires_grad=True)
    own = [1 if d in shared else size for d, size in enumerate(sizes)]
    indices = torch.randint(x.shape[dim], own, device=device)

    def take(x, indices):
        return x.gather(dim, indices.expand(sizes))

    # On the CPU, eager's gradient is wrong for an expanded index that is smaller than x.
    got, expected = fuse(take)(x, indices), take(x, indices.expand(sizes).contiguous())
    dy = torch.randn_like(got)
    assert_close(
        (got, torch.autograd.grad(got, x, dy)), (expected, torch.autograd.grad(expected, x, dy))
    )


@pytest.mark.parametrize(
    "options",
    [
        {"kernel_size": 3, "padding": 1},
        {"kernel_size": (5, 2), "stride": (2, 3), "padding": (4, 0)},
        {"kernel_size": (1, 4), "stride": (20, 4)},
        {"kernel_size": 2, "dilation": 3},
        {"kernel_size": (1, 17)},
    ],
    ids=str,
)
@pytest.mark.parametrize("batch", [(), (2,)])
def test_overlapping_windows_add_up(device, options, batch):
    def both(x):
        patches = F.unfold(x, **options).sin()
        return F.fold(patches, x.shape[-2:], **options) + x.unfold(-1, 7, 3).cos().sum()

    x = torch.randn(*batch, 3, 10, 18, device=device, dtype=torch.float64, requires_grad=True)
    got, expected = fuse(both)(x), both(x)
    dy = torch.randn_like(got)
    assert_close(got, expected)
    assert_close(torch.autograd.grad(got, x, dy), torch.autograd.grad(expected, x, dy))
