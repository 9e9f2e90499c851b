"""Each of PyTorch's fused attentions, against the formula in f64."""

import warnings

import pytest
import scipy.stats
import torch
import torch.nn.functional as F
from fusor.torch import FallbackWarning
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.utils.checkpoint import checkpoint

aten = torch.ops.aten

# The compiler takes these ops' places, so the host can try those that have only CUDA kernels.
KERNELS = {
    "chosen": lambda q, k, v, bias, p, causal: F.scaled_dot_product_attention(
        q, k, v, bias, p, causal, enable_gqa=q.shape[1] != k.shape[1]
    ),
    "cudnn": lambda q, k, v, bias, p, causal: aten._scaled_dot_product_cudnn_attention(
        q, k, v, bias, True, p, causal
    )[0],
    "flash": lambda q, k, v, bias, p, causal: aten._scaled_dot_product_flash_attention(
        q, k, v, p, causal
    )[0],
    "efficient": lambda q, k, v, bias, p, causal: aten._scaled_dot_product_efficient_attention(
        q, k, v, None if bias is None else bias.expand(*q.shape[:3], k.shape[2]), True, p, causal
    )[0],
}


def fuse(function, **options):
    return torch.compile(function, backend="fusor", fullgraph=True, **options)


def draw(device, *dims, dtype=torch.bfloat16):
    return torch.randn(dims, device=device, dtype=dtype, requires_grad=True)


def formula(q, k, v, bias=None, factors=1, causal=False):
    k, v = (x.repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
    scores = q @ k.mT / q.shape[3] ** 0.5 + (0 if bias is None else bias)
    if causal:
        scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -torch.inf)
    return aten._safe_softmax(scores, -1) * factors @ v


def check(y, reference, *inputs):
    """Compares `y` and its gradients with those of `reference` on the inputs in f64."""
    wide = [x.detach().double().requires_grad_() for x in inputs]
    want, dy = reference(*wide), torch.randn_like(y)
    wanted = want, *torch.autograd.grad(want, wide, dy.double())
    for got, each in zip((y, *torch.autograd.grad(y, inputs, dy)), wanted, strict=True):
        assert (got - each).norm() <= 2 * max(torch.finfo(y.dtype).eps, 1e-6) * each.norm()


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("kernel", KERNELS)
def test_packed_arrays_make_one_executable_each_way(device, segments, kernel, causal):
    def heads(x):
        return (x * 1.5).view(2, 67, 3, 2, 32).permute(2, 0, 3, 1, 4).unbind()

    def attend(x):
        return KERNELS[kernel](*heads(x), None, 0.0, causal).transpose(1, 2).reshape(2, 67, 64)

    x = draw(device, 2, 67, 192)
    y = fuse(attend)(x)
    check(y, lambda x: formula(*heads(x), causal=causal).transpose(1, 2).flatten(2), x)
    assert len(segments) == 2
    assert not any(segment._last[1] for segment in segments), "an input was copied"


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
@pytest.mark.parametrize("queries", [1, 40])
def test_grouped_queries_over_more_keys(device, dtype, queries):
    inputs = [draw(device, 2, h, n, 32, dtype=dtype) for h, n in ((4, queries), (2, 56), (2, 56))]
    check(fuse(KERNELS["chosen"])(*inputs, None, 0.0, False), formula, *inputs)


@pytest.mark.parametrize("keys", [48, 51])
@pytest.mark.parametrize("kernel", ["chosen", "cudnn", "efficient"])
def test_a_mask_may_hide_every_key(device, kernel, keys):
    inputs = [draw(device, 2, 2, n, 64) for n in (33, keys, keys)]
    bias = torch.randn(2, 1, 33, keys, device=device, dtype=torch.bfloat16)
    bias[0, :, :, 20:] = bias[1, :, 7] = -torch.inf
    y = fuse(KERNELS[kernel])(*inputs, bias, 0.0, False)
    check(y, lambda *qkv: formula(*qkv, bias.double()), *inputs)


@pytest.mark.parametrize("dims", [(1, 2, 40, 48), (2, 1, 1, 48), (2, 2, 40, 48)])
def test_a_bias_gets_its_gradient(device, dims):
    inputs = [*(draw(device, 2, 2, n, 64) for n in (40, 48, 48)), draw(device, *dims)]
    check(fuse(KERNELS["efficient"])(*inputs, 0.0, False), formula, *inputs)


@pytest.mark.parametrize(
    ("kernel", "keys", "variant"),
    [
        ("cudnn", 64, "plain"),
        ("flash", 56, "causal"),
        ("efficient", 40, "biased"),
        ("cudnn", 64, "checkpointed"),
        ("cudnn", 8, "plain"),
    ],
)
def test_the_gradient_drops_what_forward_did(device, kernel, keys, variant):
    def attend(q, k, v, bias=None):
        return KERNELS[kernel](q, k, v, bias, 0.25, variant == "causal")

    def attend_twice(*inputs):
        return checkpoint(attend, *inputs, use_reentrant=False)

    fused = fuse(attend_twice if variant == "checkpointed" else attend)
    inputs = [draw(device, 2, 2, keys, 64) for _ in range(3)]
    inputs += [draw(device, 1, 2, keys, keys)] if variant == "biased" else []
    # With these values, the result is the weights.
    identity = torch.eye(keys, 64).to(inputs[2]).repeat(2, 2, 1, 1).requires_grad_()
    masks = []
    for seed in (0, 1):
        torch.manual_seed(seed)
        masks.append(fused(*inputs[:2], identity, *inputs[3:])[..., :keys] != 0)
    assert not torch.equal(*masks) and not torch.equal(*masks[0]) and not torch.equal(*masks[0][0])
    seen = 4 * (keys * (keys + 1) // 2 if variant == "causal" else keys**2)
    assert scipy.stats.binomtest(int(masks[1].sum()), seen, 0.75).pvalue > 1e-5

    def reference(q, k, v, bias=None):
        return formula(q, k, v, bias, masks[1] / 0.75, variant == "causal")

    torch.manual_seed(1)
    check(fused(*inputs), reference, *inputs)


def test_lengths_may_be_symbolic(device):
    fused = fuse(lambda *qkv: F.scaled_dot_product_attention(*qkv, is_causal=True), dynamic=True)
    for length in (40, 48):
        inputs = [draw(device, 2, 3, length, 32) for _ in range(3)]
        check(fused(*inputs), lambda *qkv: formula(*qkv, causal=True), *inputs)


def test_a_cache_is_updated_in_place(device, segments):
    def decode(cache, position, new):
        return F.scaled_dot_product_attention(new, cache.index_copy_(2, position, new), cache)

    cache, new = (draw(device, 1, 2, n, 8, dtype=torch.float32).detach() for n in (512, 1))
    position, copy = torch.tensor([3], device=device), cache.clone()
    torch.testing.assert_close(fuse(decode)(cache, position, new), decode(copy, position, new))
    assert torch.equal(cache, copy)
    [segment] = segments
    assert segment._executable._scratch_bytes < cache.nbytes


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_statistics_that_the_program_reads_stay_pytorchs(device):
    attend, inputs = (
        aten._scaled_dot_product_flash_attention_for_cpu,
        [draw(device, 1, 2, 5, 8)] * 3,
    )
    with pytest.warns(FallbackWarning, match="flash_attention"):
        torch.testing.assert_close(fuse(lambda *qkv: attend(*qkv))(*inputs), attend(*inputs))


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_the_gradient_repeats_in_deterministic_mode(device):
    inputs = [draw(device, 2, 4, 2048, 64) for _ in range(3)]
    torch.use_deterministic_algorithms(True)
    try:
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            fused = fuse(lambda *qkv: F.scaled_dot_product_attention(*qkv).square().sum())
            runs = [torch.autograd.grad(fused(*inputs), inputs) for _ in range(8)]
    finally:
        torch.use_deterministic_algorithms(False)
    torch.testing.assert_close(runs[1:], runs[:1] * 7, rtol=0, atol=0)


@torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True, capture_scalar_outputs=True)
@pytest.mark.filterwarnings("ignore::fusor.torch.FallbackWarning")
def test_operands_may_be_views_of_rows_that_the_data_picks(device):
    def heads(x):
        picked = x[mask]
        torch._check(picked.shape[0] >= 2)
        return [picked[..., :4].narrow(0, 0, 2)] * 3

    x = draw(device, 3, 2, 3, 8, dtype=torch.float32)
    mask = torch.tensor([True, False, True], device=device)
    y = fuse(lambda x: F.scaled_dot_product_attention(*heads(x)))(x)
    check(y, lambda x: formula(*heads(x)), x)


def positions(q):
    place = torch.arange(q.shape[2], device=q.device)
    return place[:, None] - place


def bias_of(q, mask, low=-torch.inf):
    return torch.where(mask, torch.zeros((), dtype=q.dtype, device=q.device), low)


# Each makes a mask from the queries and the keys that count. With the op's options for it.
MASKS = {
    "causal": (lambda q, _: positions(q) >= 0, False, True),
    "causal by a low number": (lambda q, _: bias_of(q, positions(q) >= 0, -65504.0), False, True),
    "causal by a penalty": (lambda q, _: bias_of(q, positions(q) >= 0, -9.0), True, False),
    "a query that sees nothing": (lambda q, _: bias_of(q, positions(q) > 0, -65504.0), True, False),
    "causal and padded": (lambda q, counts: bias_of(q, (positions(q) >= 0) & counts), True, True),
    "causal or a prefix": (lambda q, counts: (positions(q) >= 0) | counts, True, False),
    "a window": (lambda q, _: (positions(q) >= 0) & (positions(q) < 9), True, True),
    "one key ahead": (lambda q, _: positions(q) >= -1, True, False),
    "everything": (lambda q, _: positions(q) < 99, False, False),
}


@pytest.mark.parametrize("case", MASKS)
def test_a_mask_that_is_spelled_out_is_seen_to_be_causal(device, monkeypatch, case):
    from fusor import Builder

    mask_of, *wanted = MASKS[case]
    counts, calls = torch.arange(48, device=device) < 40, set()

    def op(self, name, *operands, usual=Builder.op, **options):
        calls.add((name, bool(options.get("bias")), bool(options.get("causal"))))
        return usual(self, name, *operands, **options)

    def reference(q, k, v):
        mask = mask_of(q, counts)
        return formula(q, k, v, mask if mask.is_floating_point() else mask.double().log())

    monkeypatch.setattr(Builder, "op", op)
    inputs = [draw(device, 2, 4, 48, 32) for _ in range(3)]
    y = fuse(lambda q, k, v: F.scaled_dot_product_attention(q, k, v, mask_of(q, counts)))(*inputs)
    check(y, reference, *inputs)
    assert calls == {("attention", *wanted), ("attention_grad", *wanted)}


@pytest.mark.parametrize("heads", [1, 2])
@pytest.mark.parametrize("is_shared", [False, True])
def test_repeated_heads_are_neither_made_nor_saved(device, heads, is_shared):
    def attend(q, k, v, kernel=F.scaled_dot_product_attention):
        k, v = ((2 * x)[:, :, None].expand(-1, -1, 4 // heads, -1, -1) for x in (k, v))
        k, v = k.flatten(1, 2).to(q.dtype), v.flatten(1, 2)
        return kernel(q, k, v) + k if is_shared else kernel(q, k, v)

    inputs, saved = [draw(device, 2, n, 48, 32) for n in (4, heads, heads)], []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        y = fuse(attend)(*inputs)
    check(y, lambda *x: attend(*x, kernel=formula), *inputs)
    assert is_shared or sum(x.numel() == y.numel() for x in saved) == 2  # The queries and `y`.


@pytest.mark.parametrize("case", ["plain", "causal", "documents", "bias", "capped"])
def test_flex_attention_is_compiled_where_it_only_masks_and_adds(device, case):
    dtype, trains = (torch.bfloat16, True) if device == "cuda" else (torch.float32, False)
    options = {"device": device, "dtype": dtype, "requires_grad": trains}
    q = torch.randn(2, 128, 4, 16, **options).transpose(1, 2)
    k, v = (torch.randn(2, 2, 128, 16, **options) for _ in range(2))
    documents, table = torch.arange(128, device=device) // 40, torch.randn(4, 128).to(q)
    # The first query of each document sees no key.
    sees = {
        "causal": lambda b, h, i, j: i >= j,
        "documents": lambda b, h, i, j: (documents[i] == documents[j]) & (i > j),
    }.get(case)
    mask = sees and create_block_mask(sees, None, None, 128, 128, device)
    change = {
        "bias": lambda score, b, h, i, j: score + table[h, (i - j).abs()],
        "capped": lambda score, *_: score.tanh(),
    }.get(case)

    def attend(q, k, v):
        y = flex_attention(q, k, v, change, mask, enable_gqa=True)
        return y.transpose(1, 2).view(2, 128, 64)

    def results(function):
        y = function(q, k, v)
        return [y, *(torch.autograd.grad(y.square().sum(), (q, k, v)) if trains else ())]

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        got, want = results(fuse(attend)), results(attend)
    falls_back = any(each.category is FallbackWarning for each in caught)
    assert falls_back == (case == "capped")
    for x, y in zip(got, want, strict=True):
        assert (x - y).norm() < (2e-2 if trains else 1e-5) * y.norm()
