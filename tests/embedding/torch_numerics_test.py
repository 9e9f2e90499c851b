"""Rounding, scalars and special values, where HLO or PyTorch's tracing differs from eager."""

import math

import pytest
import torch
import torch.nn.functional as F
from fusor.torch import FallbackWarning
from torch.testing import assert_close

NAN, INF = math.nan, math.inf


def fuse(function, **options):
    return torch.compile(lambda *a: function(*a), backend="fusor", fullgraph=True, **options)


def assert_same(function, *arguments):
    """Exactly, and with the same signs of zeros."""
    for got, want in zip(fuse(function)(*arguments), function(*arguments), strict=True):
        assert_close(got, want, rtol=0, atol=0, equal_nan=True)
        assert_close(got.signbit() & ~got.isnan(), want.signbit() & ~want.isnan())


def test_a_narrow_product_is_scaled_before_it_is_rounded(device):
    x = torch.full((8, 8), 100, dtype=torch.float16, device=device)
    assert_close(fuse(lambda x: x.addmm(x, x, alpha=1e-3))(x), torch.full_like(x, 180))


@pytest.mark.parametrize(("dtype", "large"), [(torch.float16, 2048), (torch.bfloat16, 256)])
@pytest.mark.parametrize("size", [2, 128])
def test_a_bias_is_added_before_the_product_is_rounded(device, dtype, large, size):
    x = torch.zeros(size, size, dtype=dtype, device=device)
    x[:, 0], x[:, 1] = large, 1

    def function(x, weight, bias):
        batched = bias.baddbmm(x[None], weight[None])
        return F.linear(x, weight, bias), F.linear(x[None], weight, bias), batched

    for y in fuse(function)(x, torch.ones_like(x), torch.full_like(x[0], -large)):
        assert_close(y, torch.ones_like(y), rtol=0, atol=0)


@pytest.mark.parametrize("groups", [1, 2])
def test_a_convolution_rounds_where_eager_does(device, groups):
    x = torch.tensor([256, 1], dtype=torch.bfloat16, device=device).repeat(1, 2, 2, 1)
    weight = torch.ones_like(x[0, :, None, :1]).repeat(1, 2 // groups, 1, 1) * groups / 2
    bias = torch.full_like(x[0, 0, 0], -256)
    assert_same(lambda *a: [F.conv2d(*a, groups=groups)], x, weight, bias)


def test_a_term_with_a_factor_of_zero_is_not_read(device):
    x, bad = torch.ones(2, 2, device=device), torch.full((2, 2), NAN, device=device)
    y = fuse(lambda x, bad: bad.addmm(x, x, beta=0) + x.addmm(bad, x, alpha=0))(x, bad)
    assert_close(y, 3 * x)


def test_a_narrow_loss_is_averaged_before_it_is_rounded(device):
    x = torch.full((4096, 2), -32, dtype=torch.float16, device=device)
    assert fuse(F.nll_loss)(x, torch.zeros(4096, dtype=torch.long, device=device)).item() == 32


def test_the_padding_of_a_multilabel_loss_does_not_count(device):
    x, labels = torch.randn(1, 4, device=device), torch.tensor([[2, -1, 0, 1]], device=device)
    with pytest.warns(FallbackWarning, match="multilabel_margin_loss"):
        assert_close(fuse(F.multilabel_margin_loss)(x, labels), F.multilabel_margin_loss(x, labels))


def test_logarithms_are_exact_at_powers(device):
    n = torch.arange(-30.0, 31.0, device=device)
    assert_close(fuse(lambda x: x.log2().floor())(2**n), n)
    powers = torch.tensor([10.0**k for k in range(11)], device=device)
    assert fuse(lambda x: x.log10().floor())(powers).tolist() == list(range(11))


def test_exact_quotients_truncate_exactly(device):
    b = torch.arange(1.0, 257.0, device=device)
    assert_close(fuse(lambda a, b: a.div(b, rounding_mode="trunc"))(3 * b, b), 0 * b + 3)


def test_zeros_have_eager_signs(device):
    x = torch.tensor([-0.0, 0.0, -1.0, 0.5, -0.5, NAN], device=device)
    assert_same(lambda x: (x.sign(), x.sgn(), x.frac(), x.trunc(), x // 2, x // -2), x)


def test_a_mask_does_not_hide_a_nan_from_a_product(device):
    x = torch.tensor([NAN, INF, -1.0, 2.0], device=device)
    assert_same(lambda x, m: (x * m, m.half() * x.half(), x[:, None] * m.int()), x, x == 2)


def test_conversions_to_narrow_integers_wrap(device):
    x = torch.tensor([-1.0, 300.7, -200.0, 70000.0], device=device)
    assert fuse(lambda x: x.byte())(x).tolist() == [255, 44, 56, 112]
    assert fuse(lambda x: x.char())(x).tolist() == [-1, 44, 56, 112]


def test_any_gives_zero_or_one(device):
    x = torch.tensor([[0, 255], [0, 0]], dtype=torch.uint8, device=device)
    assert_same(lambda x: (x.any(), x.any(1), x.any(()), x.all(0)), x)


def test_operands_are_rounded_where_eager_rounds_them(device):
    x = torch.tensor([1000, 3, 77.5, 2.998], dtype=torch.float16, device=device)

    def function(x, n):
        return x % 0.1, x.fmod(0.1), x + n, x.div(x[2:3] / 77.5004, rounding_mode="trunc")

    assert_same(function, x, torch.tensor([2049, 70000, -2049, 1], device=device))


def test_a_scalar_operand_wraps_as_in_eager(device):
    x = torch.tensor([-100, 0, 100], dtype=torch.int8, device=device)
    assert_same(lambda x: (x + 500, x * 500, x < 500, x & 500, x.byte() - 300), x)
    assert_same(lambda x: [x.nan_to_num(posinf=1e40)], x / 0)


OVERFLOWS = {
    "alpha": lambda x, n: x.add(x, alpha=n),
    "clamp": lambda x, n: x.clamp(-n, n),
    "full": lambda x, n: x.new_full((2,), n),
    "index_fill": lambda x, n: x.index_fill(0, x[:1].long(), n),
    "masked_fill": lambda x, n: x.masked_fill(x > 0, n),
    "pad": lambda x, n: F.pad(x, (1, 1), value=n),
}


@pytest.mark.parametrize("case", OVERFLOWS)
def test_a_scalar_that_eager_refuses_is_refused(device, case):
    x = torch.tensor([0, 1, 100], dtype=torch.int8, device=device)
    function, fused = OVERFLOWS[case], fuse(OVERFLOWS[case])
    with pytest.raises(RuntimeError, match="overflow"):
        fused(x, 500)
    for n in (5, 6):
        assert_close(fused(x, n), function(x, n))
    with pytest.raises(RuntimeError, match="overflow"):
        fused(x, 501)


def test_f64_keeps_its_scalars(device):
    def function(x, v):
        return (
            F.batch_norm(x, v, v, eps=0.1),
            F.batch_norm(x, None, None, training=True, eps=0.1),
            F.layer_norm(x, (2,), eps=0.1),
            F.leaky_relu(x, 0.1).clamp(max=0.3).add(x, alpha=0.7) / 0.3,
            F.pad(x, (1, 1), value=0.1),
        )

    x, v = torch.randn(3, 2, device=device).double(), torch.zeros(2, device=device).double()
    assert_close(fuse(function)(x, v), function(x, v), rtol=1e-12, atol=1e-14)


def test_a_max_pools_gradient_goes_to_the_last_nan(device):
    x = torch.tensor([[[[1, NAN, NAN, 5], [3, 2, NAN, 4]]]], device=device, requires_grad=True)
    fuse(lambda x: F.max_pool2d(x, 2))(x).sum().backward()
    assert x.grad.flatten().tolist() == [0, 1, 0, 0, 0, 0, 1, 0]


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "bilinear"])
def test_a_resize_treats_an_axis_whose_size_stays_as_eager_does(device, mode):
    def function(x):
        return [F.interpolate(x, None, each, mode) for each in ((1.2, 2.0), 1.1, 2.1, 0.7)]

    x = torch.randn(1, 2, 4, 7, device=device)
    assert_close(fuse(function)(x), function(x))


def test_a_loss_behind_a_large_resize_has_eagers_gradients(device):
    """As in segmentation. Each element of the bias's gradient has 400 taps of the loss under it."""

    def loss(x, bias, labels):
        logits = F.interpolate(x + bias[:, None, None], scale_factor=8, mode="bilinear")
        return F.cross_entropy(logits, labels)

    x = torch.randn(2, 21, 12, 12, device=device).to(memory_format=torch.channels_last)
    leaves = x.requires_grad_(), torch.randn(21, device=device, requires_grad=True)
    labels = torch.randint(21, (2, 96, 96), device=device)
    got, want = (torch.autograd.grad(f(*leaves, labels), leaves) for f in (fuse(loss), loss))
    assert_close(got, want)


@pytest.mark.parametrize("align_corners", [False, True])
def test_a_linear_resize_keeps_an_infinity(device, align_corners):
    def function(x):
        return F.interpolate(x, (7, 10), mode="bilinear", align_corners=align_corners)

    x = torch.randn(1, 1, 6, 5, device=device)
    x[0, 0, 3, 2] = -INF
    assert function(x).isinf().any()
    assert_close(fuse(function)(x), function(x), equal_nan=True)


@pytest.mark.parametrize(
    "product",
    [
        lambda x: x.cumprod(-1),
        lambda x: torch.cumprod(input=x.t(), axis=0).t(),
        lambda x: x.cumprod(dim=1, dtype=torch.float32),
        lambda x: torch.masked.cumprod(x[:, :9], 1, mask=x[:, :9] < 1),
    ],
)
def test_a_long_running_product_has_eagers_gradient_around_zeros(device, product):
    x = 1 + torch.randn(5, 3000, device=device) / 100
    x[1, 0] = x[2, -1] = x[3, 1500] = x[4, 7] = x[4, 8] = x[4, 2000] = 0
    x.requires_grad_()
    dy = torch.rand_like(product(x))
    got, expected = (torch.autograd.grad(f(x), x, dy) for f in (fuse(product), product))
    assert_close(got, expected, rtol=1e-4, atol=0)


def test_a_running_product_works_inside_a_transform(device):
    w, x = torch.rand(4, device=device, requires_grad=True), torch.rand(3, 4, device=device)

    def loss(x):
        return torch.vmap(lambda row: row * w.cumprod(0))(x).sum()

    assert_close(torch.autograd.grad(fuse(loss)(x), w), torch.autograd.grad(loss(x), w))
