"""Each lowering against PyTorch, with its gradient, and with no fallback."""

import warnings

import pytest
import torch
import torch.nn.functional as F
from fusor.torch._decompositions import decompositions
from torch.testing import assert_close

NAN, INF = float("nan"), float("inf")


def ints(x):
    return (x.detach() * 5).long()


def rows(x):
    return torch.tensor([[2, 0, 2], [1, 1, 0]], device=x.device)


def odd(x):
    """With a NaN, infinities, zeros and ties."""
    return x.detach()[0, 0, :2, :4] * 0 + torch.tensor(
        [[NAN, 2.5, -INF, 0], [-0.0, INF, -1.5, INF]], device=x.device
    )


def unary(names, x):
    return [getattr(torch, name)(x) for name in names.split()]


# Each takes x: f64[2,4,6,5] and v: f64[4].
CASES = {
    "unary": lambda x, v: unary(
        "abs asinh atan cos cosh erf exp exp2 expm1 neg sigmoid sin sinh tan tanh", v
    ),
    "unary in a range": lambda x, v: unary(
        "acos asin atanh log log2 log10 log1p reciprocal rsqrt sqrt", v.sigmoid()
    ),
    "special values": lambda x, v: unary(
        "ceil floor isinf isnan isfinite relu round sign trunc", odd(x)
    ),
    "activations": lambda x, v: [
        f(x) for f in (F.elu, F.gelu, F.hardswish, F.leaky_relu, F.relu6, F.silu, F.softplus)
    ],
    "arithmetic": lambda x, v: (
        x.add(x[0, :, :1], alpha=3),
        2 - v,
        v / v.flip(0),
        v.atan2(v + 1),
        v.maximum(-v),
        v.clamp(-0.5, 0.5),
    ),
    "powers": lambda x, v: (
        [v.exp() ** p for p in (0, 1, 2, 3, 0.5, -0.5, -2, 1.7, v)] + [2**v, ints(v) ** 2]
    ),
    "division": lambda x, v: [
        f(a, b)
        for a, b in ((x.detach(), -0.7), (ints(x), 3), (ints(x), -3))
        for f in (
            torch.remainder,
            torch.fmod,
            torch.floor_divide,
            torch.div,
            lambda a, b: a.div(b, rounding_mode="trunc"),
        )
    ],
    "promotion": lambda x, v: (
        ints(v) + 0.5,
        ints(v).int() * v[0],
        ints(v) > 0.5,
        (v > 0) + (v < 1),
        (v > 0) * 3,
        ints(v).byte() - 1,
        v.half() == 0.1,
        v.bool(),
    ),
    "logic": lambda x, v: (
        ~(v > 0) | (v > 1),
        ints(v) & 3 ^ 1,
        ints(v).logical_and(v),
        v.logical_not(),
        x.where(x > 0, -1),
        x.masked_fill(x[0] < 0, 2),
    ),
    "constants": lambda x, v: (
        v + torch.arange(4, device=v.device),
        torch.arange(1, 2, 0.3, device=v.device),
        torch.ones_like(x),
        x.new_full((2,), 3),
        x[0, 0].tril(),
    ),
    "sums": lambda x, v: (
        x.sum(),
        x.sum((0, -1), keepdim=True),
        x.mean(1),
        v.prod(),
        (x > 0).sum(2),
        x[:0].sum(0),
        v[0].sum(0),
        x.cumsum(2),
        (x > 0).cumsum(0),
    ),
    "extremes": lambda x, v: (
        x.amax((1, 2)),
        x.min(),
        *x.max(2),
        x.argmin(),
        *odd(x).max(1),
        odd(x).argmin(0, True),
        (x > 1).any(1),
        (x > -1).all(),
        ints(x).amin(0),
    ),
    "statistics": lambda x, v: (
        x.var(1),
        x.std(),
        *torch.var_mean(x, (0, 2), correction=0, keepdim=True),
        x.norm(dim=1),
        x.logsumexp(3),
    ),
    "views": lambda x, v: (
        x.transpose(1, -1).reshape(6, -1) * 2,
        x[1, 1::2, -4:-1] * 2,
        v[None, :, None].expand(2, 4, 3) * 2,
        x[:, 3:1] + 1,
        x.split([1, 3], 1)[1] * 2,
        x.unbind(1)[2] * 2,
    ),
    "movement": lambda x, v: (
        torch.cat([x, ints(x), x[:, :0]], 1),
        torch.stack([v, v]),
        x.flip(0, 2),
        v.repeat(2, 3),
        x.roll(2, 3),
        F.pad(x, (1, -2, 0, 3), value=2),
        F.pixel_shuffle(x, 2),
    ),
    "pads and resizes": lambda x, v: (
        F.pad(x, (1, 2, 2, 1), "reflect"),
        F.pad(x, (1, 2, 2, 1), "replicate"),
        F.interpolate(x, scale_factor=2),
        F.interpolate(x, scale_factor=2, mode="bilinear"),
    ),
    "indexing": lambda x, v: (
        x[:, rows(x)],
        x[rows(x) % 2, :, -rows(x)],
        x[:, :, rows(x), rows(x)[0]],
        x.index_select(-1, rows(x)[0]),
        F.embedding(rows(x), x[0, 0]),
        x[0, 0].gather(1, rows(x)),
    ),
    "scatters": lambda x, v: (
        x[0, 0].scatter_add(0, rows(x), x[1, 1, :2, :3]),
        x[0, 0].scatter(1, rows(x)[:, 1:], x[1, 1, :2, :2]),
        x[0, 0].scatter(0, rows(x), 7.0),
        x.index_put((rows(x)[:1, 1],), v[0]),
    ),
    "products": lambda x, v: (
        x @ x.mT,
        F.linear(x, x[0, 0, :4], v),
        x[0, 0].mT.addmm(x[0, 1].mT, x[1, 0] @ x[1, 1].mT, beta=2, alpha=3),
        v @ v,
    ),
    "convolutions": lambda x, v: (
        F.conv2d(x, x[:, :, :2, :3], v[:2], 2, (1, 0), (2, 1)),
        F.conv1d(x[0, :, :4], x[1, :, :2, :2], groups=2),
        F.conv_transpose2d(x, x[:, :, :3, :3].transpose(0, 1), v[:2], 2, 1, 1),
        F.conv3d(x[None], x[None, :, :2, :2, :2]),
    ),
    "pools": lambda x, v: (
        F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
        F.max_pool2d(x[0].relu(), 2),
        F.avg_pool2d(x, 3, 2, 1, True, False),
        F.avg_pool2d(x, (2, 3), 1, 1),
        F.avg_pool3d(x, 2),
        F.adaptive_avg_pool2d(x, (3, 5)),
        F.max_pool1d(x[0], 2),
    ),
    "resizes": lambda x, v: (
        *(
            F.interpolate(x, size, mode=mode)
            for mode in ("nearest", "nearest-exact", "bilinear", "bicubic", "area")
            for size in ((13, 3), (2, 40))
        ),
        F.interpolate(x, (9, 1), mode="bicubic", align_corners=True),
        F.interpolate(x, scale_factor=(1.7, 0.6), mode="bilinear"),
        F.interpolate(x[0], 11, mode="linear", align_corners=True),
        F.interpolate(x[None], scale_factor=1.5, mode="trilinear"),
        F.interpolate(x[..., :1, :1], (40, 3), mode="bilinear"),
    ),
    "uneven pools and mirrors": lambda x, v: (
        F.adaptive_avg_pool2d(x, (4, 3)),
        F.adaptive_avg_pool2d(x[0], (7, 2)),
        F.adaptive_avg_pool3d(x, (3, 2, 4)),
        F.pad(x, (4, 4, 5, 0), "reflect"),
        F.pad(x[0], (-1, 3), "reflect"),
        F.pad(x, (1, 0, 2, 2, 3, 1), "reflect"),
        F.pad(x[0], (9, 0), "replicate"),
        F.pad(x, (1, 0, 2, 7, 3, 1), "replicate"),
    ),
    "top k": lambda x, v: (
        *x.topk(3),
        *x.topk(2, 1, largest=False),
        (-odd(x)).flatten().topk(4).values,
        ints(x).topk(6, -2).values,
    ),
    "sorts": lambda x, v: (
        *x.sort(1),
        *odd(x).flatten().sort(descending=True, stable=True),
        *ints(x).sort(stable=True),
        *x.kthvalue(2, 2),
        *x.median(0, keepdim=True),
        *ints(x).median(1),
        *odd(x).median(1),
        *odd(x).nanmedian(1),
        x.median(),
    ),
    "searches": lambda x, v: (
        torch.searchsorted(ints(x).sort().values, ints(x)[..., :2].contiguous(), right=True),
        torch.bucketize(odd(x), v.detach().sort().values),
        v.repeat_interleave(rows(x).flatten()[:4], output_size=5),
        torch.nonzero_static(ints(x[0, 0]), size=28),
    ),
    "running extremes": lambda x, v: (*ints(x).cummax(2), *x.cummin(-1), x.logcumsumexp(2)),
    "folding scatters": lambda x, v: (
        *(
            x[0, 0].scatter_reduce(0, rows(x), x[1, 0, :2, :3], how, include_self=keeps)
            for how in ("sum", "mean", "amax", "prod")
            for keeps in (False, True)
        ),
        ints(x[0, 0]).scatter_reduce(1, rows(x), ints(x[1, 0]), "mean"),
        x.index_reduce(1, rows(x)[0], x[:, 1:].sin(), "amin", include_self=False),
        x.put(rows(x)[1] - 1, v[:3], accumulate=True),
    ),
    "masks": lambda x, v: (
        x.masked_scatter(x[0, 0, 0] > 0, x.flip(0)),
        x.detach().index_put((x[..., 0] > 0,), v.detach()[0]),
        x.detach()[0, 0].index_put((rows(x).flatten() == 2,), x.detach()[1, 1, :2], True),
    ),
    "bags": lambda x, v: (
        F.embedding_bag(rows(x), x[0, 0], mode="mean", padding_idx=1),
        F.embedding_bag(
            rows(x).flatten()[:4],
            x[0, 0],
            rows(x)[0].sort().values,
            None,
            2,
            False,
            "sum",
            False,
            v,
        ),
    ),
    "pools with indices": lambda x, v: (
        *F.max_pool2d(x, (2, 3), 1, 1, (2, 1), ceil_mode=True, return_indices=True),
        *F.max_pool1d(odd(x), 2, 1, return_indices=True),
        *F.adaptive_max_pool3d(x.contiguous(), (3, 4, 2), return_indices=True),
        F.max_pool3d(x.contiguous(), 2, 1, 1),
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, divisor_override=5),
        F.conv_transpose2d(x, x.transpose(0, 1)[..., :2, :2], output_padding=2, dilation=3),
    ),
    "grid samples": lambda x, v: (
        *(
            F.grid_sample(x, x[..., :2], mode, padding, aligns)
            for mode, aligns in (("bilinear", False), ("bicubic", True), ("nearest", False))
            for padding in ("zeros", "border", "reflection")
        ),
        F.grid_sample(x, x[..., :2], align_corners=True),
        F.grid_sample(x[None], x[None, ..., :3], align_corners=True),
    ),
    "bits": lambda x, v: (
        ints(x) << rows(x)[0, 0],
        ints(x) >> 2,
        odd(x).signbit(),
        odd(x).nextafter(odd(x).flip(1)).view(torch.int64).where(~odd(x).isnan(), 0)[1],
        *(odd(x) * 1e-310).frexp(),
        x.copysign(v[0]),
        odd(x).fmax(v),
        x.hypot(v[0]),
        x.round(decimals=1),
    ),
    "strided views": lambda x, v: (
        x.unfold(2, 3, 2).sin(),
        *(x.unfold(-1, size, step) * 2 for size, step in ((2, 2), (1, 3), (2, 3), (4, 2), (2, 9))),
        x.diagonal(1, 1, 3).cos(),
        x.diagonal(-2, -1, 2).cos(),
        x[0, 0].diagonal_scatter(v, 1),
    ),
    "complex numbers": lambda x, v: (
        (torch.complex(x, x.flip(0)) * torch.polar(v[0], v[1])).conj().exp().sum(1),
        (torch.complex(x[0], x[1]) @ torch.complex(x[1], x[0]).mH).abs(),
        torch.view_as_real(torch.fft.rfft2(x, norm="ortho")),
        torch.fft.irfft(torch.fft.fft(x, dim=1), 7).angle(),
    ),
    "small matrices": lambda x, v: (
        torch.linalg.inv(x[..., :5, :]),
        torch.linalg.solve(x[0, 0, :4, :4].contiguous(), v),
        *torch.linalg.slogdet(x[..., :5, :].contiguous()),
        torch.linalg.cholesky(x.mT @ x),
        *torch.linalg.qr(x),
        *torch.linalg.lu(x),
        torch.cdist(x[0], x[1], 1.5),
    ),
    "branches": lambda x, v: [
        torch.cond(sign * v[0] > 0, torch.sin, lambda y: y * v[1], (x.contiguous(),))
        for sign in (1, -1)
    ],
    "weight norm": lambda x, v: (
        torch._weight_norm(x[0].contiguous(), v[:, None, None], 0),
        torch._weight_norm(x[0, ..., :4].contiguous(), v[None, None], 2),
        torch._weight_norm(v + 1, v.flip(0), 0),
    ),
    "shrinks": lambda x, v: (F.hardshrink(x), F.softshrink(x, 0.3)),
    "norms": lambda x, v: (
        F.layer_norm(x, (5,), x[0, 0, 0]),
        F.group_norm(x, 2, v, v),
        F.instance_norm(x, weight=v),
        F.batch_norm(x[..., 0], None, None, training=True),
        F.batch_norm(x, v.detach(), v.detach().exp(), v),
    ),
    "losses": lambda x, v: (
        x.softmax(1),
        F.cross_entropy(x[0, 0], rows(x).flatten(), ignore_index=1, label_smoothing=0.1),
        F.mse_loss(x[0], x[1]),
        F.binary_cross_entropy_with_logits(v, v.detach().sigmoid()),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_values_and_gradients_match(device, case):
    x = torch.randn(2, 4, 6, 5, dtype=torch.float64).to(memory_format=torch.channels_last)
    inputs = x.requires_grad_(), torch.randn(4, dtype=x.dtype).requires_grad_()
    fused = torch.compile(CASES[case], backend="fusor", fullgraph=True)
    # The CPU is the reference: on CUDA, PyTorch's NHWC avg_pool2d gradient ignores padding.
    got, want = [y.cpu() for y in fused(*(t.to(device) for t in inputs))], CASES[case](*inputs)
    assert_close(got, want, equal_nan=True)

    weights = {i: torch.randn_like(y) for i, y in enumerate(want) if y.requires_grad}

    def gradients(results):
        chosen = [results[i] for i in weights]
        return torch.autograd.grad(chosen, inputs, [*weights.values()], materialize_grads=True)

    if weights:
        assert_close(gradients(got), gradients(want))


def test_cudnns_grid_sampler_is_traced_as_the_plain_one():
    """Only a GPU reaches it through `grid_sample`."""
    x, grid = (torch.randn(2, 3, 4, size, requires_grad=True) for size in (5, 2))
    want = F.grid_sample(x, grid, align_corners=True)
    dy, rules = torch.randn_like(want), decompositions()
    assert_close(rules[torch.ops.aten.cudnn_grid_sampler.default](x, grid), want)
    gradients = rules[torch.ops.aten.cudnn_grid_sampler_backward.default](x, grid, dy)
    assert_close(gradients, torch.autograd.grad(want, (x, grid), dy))


def logarithmic(low, high):
    return torch.logspace(low, high, 300, dtype=torch.float64)


def either_sign(low, high):
    return torch.cat([logarithmic(low, high), -logarithmic(low, high)])


SPECIAL = {
    "erfc": either_sign(-9, 0.9),
    "erfcx": torch.cat([either_sign(-9, 0.9), logarithmic(1, 30)]),
    "erfinv": torch.cat([either_sign(-30, 0), 1 - logarithmic(-15, -1)]),
    "ndtri": torch.cat([logarithmic(-37, 0), 1 - logarithmic(-7, -1)]),
    "i0": either_sign(-9, 1.9),
    "i1e": either_sign(-30, 30),
    "gammaln": torch.cat([logarithmic(-30, 30), -logarithmic(-9, 0.3)]),
    "digamma": torch.cat([logarithmic(-30, 0), logarithmic(0.3, 30), -logarithmic(-9, -0.5)]),
}


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-6), (torch.float64, 1e-12)])
@pytest.mark.parametrize("name", SPECIAL)
def test_special_functions_are_close_in_proportion(device, name, dtype, tolerance):
    function = getattr(torch.special, name)
    x = torch.cat([SPECIAL[name], torch.tensor([0, 1, 2, -1, NAN])]).to(dtype)
    got = torch.compile(lambda x: function(x), backend="fusor")(x.to(device)).cpu()
    assert_close(got, function(x.double()).to(dtype), rtol=tolerance, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2])
def test_casts_to_eight_bits_round_as_in_eager(device, dtype):
    def cast(x):
        narrow = (x * 8).clamp(-448, 448).to(dtype).T
        return narrow.contiguous().view(torch.uint8), narrow.bfloat16()

    x = either_sign(-7, 3).float().view(20, 30).to(device)
    assert_close(torch.compile(cast, backend="fusor")(x), cast(x), rtol=0, atol=0)


@pytest.mark.parametrize("by_rows", [False, True])
def test_a_scaled_product_of_eight_bits_is_that_of_the_numbers(device, by_rows):
    a, b = (torch.randint(-4, 5, (n, 128), device=device).float() for n in (64, 96))
    dims = [(64, 1), (1, 96)] if by_rows else [(), ()]
    scales = [torch.randint(1, 4, each, device=device) / 4 for each in dims]

    def product(a, b):
        narrow = a.to(torch.float8_e4m3fn), b.to(torch.float8_e4m3fn).T
        return torch._scaled_mm(*narrow, *scales, out_dtype=torch.bfloat16)

    want = (a @ b.T * scales[0] * scales[1]).bfloat16()
    assert_close(torch.compile(product, backend="fusor")(a, b), want)


def test_a_loops_graphs_are_compiled_once(device, segments):
    def halve(x):
        return torch.while_loop(lambda y: y.sum() > 1, lambda y: (y / 2,), (x,))

    halve = torch.compile(halve, backend="fusor", fullgraph=True)
    results = [halve(torch.full((2,), x, device=device))[0].tolist() for x in (8.0, 0.25)]
    assert results == [[0.5, 0.5], [0.25, 0.25]] and len(segments) == 2


@pytest.mark.parametrize("size", [3, 20])
@pytest.mark.parametrize("name", ["inv", "cholesky"])
def test_a_singular_matrix_raises_as_in_eager(device, name, size):
    warnings.filterwarnings("ignore", ".*over 16 rows")
    factor = torch.compile(lambda a: getattr(torch.linalg, name)(a) + 1, backend="fusor")
    with pytest.raises(torch.linalg.LinAlgError):
        factor(torch.ones(size, size, device=device))
    assert factor(torch.eye(size, device=device)).diagonal().tolist() == [2] * size
