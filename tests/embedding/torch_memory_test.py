"""Mutation, views, strides and saved tensors, against eager PyTorch."""

import warnings

import pytest
import torch
import torch.nn.functional as F
from fusor import Executable
from fusor.torch import FallbackWarning
from fusor.torch._scratch import Scratch
from torch import nn
from torch.multiprocessing.reductions import StorageWeakRef
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint


def fuse(function, **options):
    return torch.compile(function, backend="fusor", fullgraph=True, **options)


def assert_same_calls(function, fused, memory, *views):
    """Each of `views` makes one call's arguments from the memory."""
    for view in views:
        ours, theirs = memory.clone(), memory.clone()
        assert_close((fused(*view(ours)), ours), (function(*view(theirs)), theirs))


def after_division(update):
    def function(x, state):
        y = x / state.sqrt()
        update(x, state)
        return y

    return function


def update_without_gradient(x, state):
    with torch.no_grad():
        state.mul_(4)


UPDATES = {
    "in the graph": update_without_gradient,
    "through data": lambda x, state: state.data.mul_(4),
    "through a view": lambda x, state: state[1:].add_(7),
    "after the graph": lambda x, state: state.add_(x),
}


@pytest.mark.parametrize("budget", [1.0, 0.0])
@pytest.mark.parametrize("update", UPDATES)
def test_backward_reads_an_input_as_it_was_before_its_update(device, update, budget):
    x = torch.ones(3, device=device, requires_grad=True)
    state = torch.tensor([1.0, 4.0, 16.0], device=device)
    with torch._functorch.config.patch(activation_memory_budget=budget):
        fuse(after_division(UPDATES[update]))(x, state).sum().backward()
    assert x.grad.tolist() == [1, 0.5, 0.25]
    assert state[2] > 16


@pytest.mark.parametrize(
    "normalize", [nn.utils.spectral_norm, nn.utils.parametrizations.spectral_norm]
)
def test_spectral_norm_may_run_twice_before_backward(device, normalize):
    gradients = []
    for wrap in (fuse, lambda model: model):
        torch.manual_seed(0)
        model = normalize(nn.Linear(5, 4)).to(device)
        forward, (real, fake) = wrap(model), torch.randn(2, 3, 5, device=device)
        (forward(real).tanh().sum() - forward(fake).tanh().sum()).backward()
        gradients.append([*(p.grad for p in model.parameters()), *model.buffers()])
    assert_close(*gradients)


def test_an_input_may_change_once_it_is_cloned(device):
    x, scale = (
        torch.ones(3, device=device, requires_grad=True),
        torch.full((3,), 2.0, device=device),
    )
    y = fuse(lambda x, scale: x * scale.clone())(x, scale)
    scale.zero_()
    y.sum().backward()
    assert x.grad.tolist() == [2, 2, 2]


def test_a_buffer_may_change_after_a_graph_break(device):
    def function(x, state):
        y = x / state.sqrt()
        torch._dynamo.graph_break()
        state.data.mul_(4)
        return y

    x = torch.ones(3, device=device, requires_grad=True)
    state = torch.tensor([1.0, 4.0, 16.0], device=device)
    torch.compile(function, backend="fusor")(x, state).sum().backward()
    assert x.grad.tolist() == [1, 0.5, 0.25]


def test_two_draws_of_random_numbers_differ(device):
    fused = fuse(lambda x: x * (torch.randn_like(x) - torch.randn_like(x)))
    with torch._inductor.config.patch(fallback_random=True), pytest.warns(FallbackWarning):
        assert fused(torch.ones(8, device=device, requires_grad=True)).all()


RANDOM = {
    "dropout": lambda x: F.dropout(x * x),
    "bernoulli": lambda x: x * x * torch.empty_like(x).bernoulli_(0.5),
    "normal": lambda x: x * x * torch.randn(64, device=x.device),
    "a fallback": lambda x: x * x * torch.empty_like(x).exponential_(),
    "checkpointed": lambda x: checkpoint(F.dropout, x * x, use_reentrant=False),
}


@pytest.mark.parametrize("budget", [0.0, 0.01])
@pytest.mark.parametrize("case", RANDOM)
def test_backward_sees_the_same_random_numbers_under_a_memory_budget(device, case, budget):
    x = torch.ones(64, device=device, requires_grad=True)
    with torch._functorch.config.patch(activation_memory_budget=budget), warnings.catch_warnings():
        warnings.simplefilter("ignore", FallbackWarning)
        (y := fuse(RANDOM[case])(x)).sum().backward()
    assert_close(x.grad, 2 * y.detach())


def reverse_into(a, b):
    a.copy_(b.flip(0))
    return a + b


@pytest.mark.parametrize("dynamic", [False, True])
def test_arguments_may_overlap_in_any_call(device, dynamic):
    memory = torch.arange(8192.0, device=device)
    views = [lambda m, at=at: (m[:4096], m[at : at + 4096]) for at in (8, 4096, 0, 4095)]
    with pytest.warns(FallbackWarning, match="overlaps another") as caught:
        assert_same_calls(reverse_into, fuse(reverse_into, dynamic=dynamic), memory, *views)
    assert len([each for each in caught if each.category is FallbackWarning]) == 3


def test_only_an_overlap_with_the_mutated_argument_counts(device):
    def function(long, short, target):
        target.copy_(long.flip(0)[:8] + short)
        return long + 1

    memory = torch.arange(128.0, device=device)
    views = [lambda m, at=at: (m[:64], m[8:16], m[at : at + 8]) for at in (64, 63, 32, 100)]
    with pytest.warns(FallbackWarning, match="overlaps another") as caught:
        assert_same_calls(function, fuse(function), memory, *views)
    assert len([each for each in caught if each.category is FallbackWarning]) == 2


def test_interleaved_views_of_one_storage_stay_compiled(device, segments):
    memory = torch.randn(4, 6, 5, device=device)
    views = [lambda m, a=a, b=b: (m[:, a::3], m[:, b::3]) for a, b in ((0, 1), (2, 0), (1, 2))]
    assert_same_calls(reverse_into, fuse(reverse_into), memory, *views)
    assert len(segments) == 1


def test_a_view_that_pytorch_makes_is_read_before_its_base_is_written(device):
    def function(x):
        x.copy_(x.view(torch.int32).flip(0))

    assert_same_calls(function, fuse(function), torch.randn(4096, device=device), lambda m: [m])


AS_STRIDED = {
    "with an offset": lambda x: x.as_strided((2,), (1,), 0) + 0,
    "beyond a mutated argument": lambda x: x.add_(1).as_strided((3,), (1,)) + 0,
}


@pytest.mark.parametrize("case", AS_STRIDED)
def test_as_strided_sees_each_calls_storage(device, case):
    function, memory = AS_STRIDED[case], torch.arange(8.0, device=device)
    with pytest.warns(FallbackWarning, match="as_strided"):
        assert_same_calls(function, fuse(function), memory, lambda m: [m[:2]], lambda m: [m[4:6]])


def test_backward_recomputes_as_strided_from_the_same_storage(device):
    x, memory = torch.ones(4, device=device, requires_grad=True), torch.randn(8, device=device)
    fuse(lambda x, y: x * y.as_strided((4,), (1,), 3).sin())(x, memory[1:3]).sum().backward()
    assert_close(x.grad, memory[3:7].sin())


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_patches_and_diagonals_do_not_split_the_graph(device, segments, layout):
    def function(x):
        return F.pad(x.sin(), (1, 1, 1, 1)).unfold(2, 4, 2).unfold(3, 3, 2).diagonal(1, 2, 3).cos()

    x = torch.randn(2, 3, 6, 7, device=device).to(memory_format=layout).requires_grad_()
    got, want = fuse(function)(x), function(x)
    assert_close(got, want)
    assert_close(*(torch.autograd.grad(y.square().sum(), x) for y in (got, want)))
    assert len(segments) == 2


def test_fill_diagonal_follows_its_argument(device):
    def function(x, tall):
        return x.fill_diagonal_(2), tall.fill_diagonal_(3, wrap=True)

    views = [lambda m, at=at: (m[at : at + 3], m[8 + at : 16 + at]) for at in (0, 4)]
    assert_same_calls(function, fuse(function), torch.randn(20, 3, device=device), *views)


WRITES = {
    "expand": lambda y: y[:1].expand(3, 7).fill_(2),
    "unfold with a tail": lambda y: y.unfold(1, 2, 2).mul_(3),
    "unfold with overlaps": lambda y: F.relu(y.unfold(1, 3, 1).unbind(1)[2], True),
    "as_strided of a view": lambda y: y[1].as_strided((2, 2), (7, 2)).__setitem__(0, 5),
}


@pytest.mark.parametrize("case", WRITES)
def test_a_write_through_an_odd_view_changes_only_its_elements(device, case):
    def function(x):
        WRITES[case](y := x + 1)
        return y

    x = torch.randn(4, 7, device=device)
    with pytest.warns(FallbackWarning, match=f"view that {case.split()[0]} made"):
        assert_close(fuse(function)(x), function(x))


def test_results_have_eager_strides(device):
    def function(x):
        rows = torch.arange(2, device=device)
        return [
            *(F.pad(x, (1, 1, 1, 1), mode) for mode in ("reflect", "replicate", "circular")),
            x.roll((1, -7), (1, 3)).relu(),
            F.interpolate(x, scale_factor=2),
            F.interpolate(x, scale_factor=2, mode="bilinear"),
            F.group_norm(x, 2),
            F.instance_norm(x),
            F.pixel_shuffle(x, 2),
            F.channel_shuffle(x, 2) if device == "cpu" else x,  # On a GPU, eager refuses x.mT.
            F.logsigmoid(x),
            x // 0.3,
            x.index_fill(1, rows, 1),
            (x + 1).masked_fill_(x > 0, 1),
            (x + 1).cumsum_(1).tril_().index_add_(0, rows, x),
        ]

    x = torch.randn(2, 8, 4, 6, device=device)
    for each in (x.to(memory_format=torch.channels_last), x.mT):
        assert_close(fuse(function, dynamic=False)(each), function(each), check_stride=True)


def test_a_tensor_of_another_type_is_refused(device):
    x, fused = torch.arange(4.0, device=device, requires_grad=True), fuse(lambda x: (x * x).sum())
    fused(x).backward()
    with torch.autograd.graph.saved_tensors_hooks(lambda t: t.bfloat16(), lambda t: t):
        loss = fused(x)
    with pytest.raises(RuntimeError, match="traced a torch.float32 .* gave a torch.bfloat16"):
        loss.backward()


def test_a_gradient_may_be_a_zero_tensor(device):
    x, fused = torch.arange(4.0, device=device, requires_grad=True), fuse(lambda x: x * x)
    for loss, want in ((torch.sin, 2 * x * (x * x).cos()), (torch.sgn, 0 * x)):
        assert_close(torch.autograd.grad(loss(fused(x)).sum(), x)[0], want)


def test_arguments_may_be_misaligned_or_negated_in_any_call(device):
    def function(x, y):
        return y.add_(x) * 2

    views = [lambda m, at=at: (m[at : at + 8], m[16 + at : 24 + at]) for at in (0, 1, 4)]
    views.append(lambda m: (m[:8]._neg_view(), m[16:24]))
    assert_same_calls(function, fuse(function), torch.randn(32, device=device), *views)


def saved_by(loss, *leaves):
    """What the compiled function saves. Its gradients must be eager's."""
    y = fuse(loss)(*leaves)
    saved = y.grad_fn.saved_tensors
    expected = torch.autograd.grad(loss(*leaves), leaves)
    assert_close(torch.autograd.grad(y, leaves), expected, rtol=1e-2, atol=1e-2)
    return saved


@pytest.mark.parametrize("order", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(
    "layer",
    [nn.AvgPool2d(2), nn.AdaptiveAvgPool2d(3), nn.ReflectionPad2d(1), nn.ReplicationPad2d(1)],
    ids=str,
)
def test_an_input_is_not_saved_for_its_size_alone(device, layer, order):
    x = torch.randn(2, 3, 8, 8, device=device).to(memory_format=order).requires_grad_()
    assert not saved_by(lambda x: layer(x).sum(), x)


def test_images_behind_a_group_norm_are_saved_channels_last(device):
    def loss(x, w):
        y = F.group_norm(F.conv2d(x, w), 2)
        return F.max_pool2d(F.avg_pool2d(y, 3, 1, 1), 2).square().sum()

    x, w = (torch.randn(n, 4, m, m, device=device, requires_grad=True) for n, m in ((2, 6), (8, 1)))
    images = [each for each in saved_by(loss, x, w) if each.shape == (2, 8, 6, 6)]
    assert len(images) == 2 and all(each.stride(1) == 1 for each in images)


def test_repeated_indices_are_saved_once(device):
    x, i = torch.randn(2, 9, 8, device=device, requires_grad=True), torch.randint(9, (2, 5, 1))
    i = i.to(device)
    (saved,) = saved_by(lambda x: x.gather(1, i.repeat(1, 1, 8)).sum(), x)
    assert saved.numel() == i.numel()


def test_indices_may_change_once_they_are_repeated(device):
    def take(x, i):
        i = i + 1
        return x.gather(0, i.repeat(1, 4)), i

    x = torch.randn(3, 4, device=device, requires_grad=True)
    y, i = fuse(take)(x, torch.zeros(2, 1, dtype=torch.int64, device=device))
    i.add_(1)
    assert torch.autograd.grad(y.sum(), x)[0][:, 0].tolist() == [0, 2, 0]


def test_hooks_that_are_graphs_get_the_copy_of_a_buffer(device):
    def loss(x, buffer):
        y = (x * buffer.exp()).sin()
        buffer.add_(1)
        return y.sum()

    x, buffer = torch.randn(4, device=device, requires_grad=True), torch.zeros(4, device=device)
    hooks = map(torch.fx.symbolic_trace, (lambda t: t * 2, lambda t: t / 2))
    with torch.autograd.graph.saved_tensors_hooks(*hooks):
        y = fuse(loss)(x, buffer)
    assert_close(torch.autograd.grad(y, x)[0], x.cos())


@torch.library.custom_op("tests::first_in_storage", mutates_args=())
def first_in_storage(x: torch.Tensor) -> torch.Tensor:
    return x.as_strided((), (), 0).clone()


first_in_storage.register_fake(lambda x: x.new_empty(()))


class ScaledByStorage(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x.clone()

    @staticmethod
    def backward(context, dy):
        return dy * first_in_storage(*context.saved_tensors)


@pytest.mark.filterwarnings("ignore::fusor.torch.FallbackWarning")
@pytest.mark.parametrize(
    "between", [torch.relu, ScaledByStorage.apply, lambda x: x + first_in_storage(x.detach())]
)
def test_small_saved_tensors_share_one_pack(device, between, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    torch.manual_seed(0)
    weights = [(torch.randn(3, 3, 1, 1, device=device) / 2).requires_grad_() for _ in range(12)]
    x = torch.randn(2, 3, 5, 7, device=device, requires_grad=True)

    def loss(x, *weights):
        for i, weight in enumerate(weights):
            y = F.batch_norm(F.conv2d(x, weight), None, None, training=True)
            x = x + (between(F.conv2d(y, weight)) if i % 6 == 3 else y.double().tanh().float())
        return x.square().mean()

    saved = saved_by(loss, x, *weights)
    assert [each.dtype for each in saved].count(torch.uint8) == 1
    assert len(saved) <= len(weights) + 4


def test_a_hook_never_gets_a_pack(device):
    def loss(x):
        for _ in range(20):
            x = (x @ x).tanh()
        return x.sum()

    fused, x, seen = fuse(loss), torch.eye(4, device=device, requires_grad=True), set()
    y = fused(x)
    assert torch.uint8 in [each.dtype for each in y.grad_fn.saved_tensors]
    with torch.autograd.graph.saved_tensors_hooks(lambda t: seen.add(t.dtype) or t, lambda t: t):
        hooked = fused(x)
    assert seen == {torch.float32}
    assert_close(torch.autograd.grad(hooked, x), torch.autograd.grad(y, x))


def test_a_product_with_odd_columns_is_saved_padded(device, monkeypatch):
    monkeypatch.setattr("fusor.torch._padding._FEWEST_MULTIPLICATIONS", 1)
    layer = nn.Linear(8, 1027).to(device, torch.bfloat16)
    x, results, saved = torch.randn(4, 8).to(layer.weight), [], []

    def loss(x):
        return layer(x).float().logsumexp(1).sum()

    for function in (loss, fuse(loss)):
        saved.clear()
        with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
            y = function(x)
        results.append((y, torch.autograd.grad(y, layer.parameters())))
    assert_close(*results, rtol=2e-2, atol=1e-4)
    assert 4 * 1032 * 2 in [each.untyped_storage().nbytes() for each in saved]


@pytest.mark.parametrize("columns", [1024, 1027])
@pytest.mark.parametrize("holder", ["nobody", "the graph", "a hook"])
def test_the_logits_gradient_takes_their_place_unless_they_are_held(
    device, monkeypatch, columns, holder
):
    monkeypatch.setattr("fusor.torch._padding._FEWEST_MULTIPLICATIONS", 1)
    monkeypatch.setattr("fusor.torch._homes.FEWEST_BYTES", 64 * 1024)
    layer = nn.Linear(8, columns).to(device, torch.bfloat16)
    x = torch.randn(64, 8).to(layer.weight).requires_grad_()
    labels, leaves = torch.randint(columns, (64,), device=device), [x, *layer.parameters()]
    calls, enqueue, held = [], Executable._enqueue, []
    monkeypatch.setattr(Executable, "_enqueue", lambda *a: calls.append(a[1]) or enqueue(*a))

    def loss(x):
        return F.nll_loss(layer(x).log_softmax(1).float(), labels)  # As under autocast.

    def pack(tensor):
        if tensor.numel() >= 64 * columns:
            held.append((tensor.data_ptr(), tensor.clone(), tensor if is_hooked else None))
        return tensor

    fused, want = fuse(loss), torch.autograd.grad(loss(x), leaves)
    for holds in (False, holder != "nobody"):
        is_hooked, retains = holds and holder == "a hook", holds and holder == "the graph"
        with torch.autograd.graph.saved_tensors_hooks(pack, lambda t: t):
            y = fused(x)
        with torch._functorch.config.patch(donated_buffer=False):
            for is_last in [False] * retains + [True]:
                got = torch.autograd.grad(y, leaves, retain_graph=not is_last)
                assert_close(got, want, rtol=2e-2, atol=1e-4)
        address, logits, kept = held.pop()
        assert_close(logits[:, :columns], layer(x), rtol=2e-2, atol=1e-2)
        assert calls[-1].count(address) == (0 if is_hooked else 2)
        assert not held and (kept is None or torch.equal(kept, logits))


def test_backward_frees_saved_activations_as_it_passes_them(device, monkeypatch):
    side = 4096 if device == "cuda" else 512  # A part's gradients must fill the device's cache.
    weights = [(torch.randn(side, side, device=device) / side).requires_grad_() for _ in range(4)]
    x, saved, alive = torch.randn(8, side, device=device), [], []

    def loss(x):
        for weight in weights:
            x = (x @ weight).sin()
        return x.sum()

    def save(tensor):
        saved.append(StorageWeakRef(tensor.untyped_storage()))
        return tensor

    def enqueue(*arguments, usual=Executable._enqueue):
        alive.append(sum(not each.expired() for each in saved))
        usual(*arguments)

    with torch.autograd.graph.saved_tensors_hooks(save, lambda tensor: tensor):
        y = fuse(loss)(x)
    monkeypatch.setattr(Executable, "_enqueue", enqueue)
    assert_close(torch.autograd.grad(y, weights), torch.autograd.grad(loss(x), weights))
    assert len(alive) > 1 and alive[-1] < alive[0]


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_gated_activation_is_made_again_from_its_factors(device, is_packed):
    up, down = nn.Linear(8, 80).to(device), nn.Linear(40, 8).to(device)
    x, saved = torch.randn(3, 5, 8, device=device), []

    def loss(x):
        parts = up(x).chunk(2, 2) if is_packed else [x @ each.T for each in up.weight.chunk(2)]
        return down(F.silu(parts[0]) * parts[1]).sum()

    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        y = fuse(loss)(x)
    weights = up.weight, down.weight
    assert_close(torch.autograd.grad(y, weights), torch.autograd.grad(loss(x), weights))
    assert sum(t.numel() for t in saved if t.numel() % 600 == 0) == 2 * 600


def test_forward_takes_the_scratch_block_that_its_backward_will_need():
    forward, backward, update = Scratch(100, 7), Scratch(400, 7), Scratch(10, 7)
    steps = [
        [forward.next_bytes(False), backward.next_bytes(True), update.next_bytes(False)]
        for _ in range(2)
    ]
    assert steps == [[100, 400, 10], [400, 400, 10]]
