"""Products, convolutions, batch norms and pools, through the named ops."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from fusor import Shape, Value
from fusor.torch._compile import settings
from fusor.torch._layout import Layout
from fusor.torch._lowerings.graph import HloGraph, Unsupported, lowers, wide
from fusor.torch._lowerings.resampling import adaptive_pool, adaptive_pool_gradient

Sizes = Sequence[int]


def _per_channel(g: HloGraph, vector: Value, x: Value) -> Value:
    return g.spread(g.convert(vector, x.shape.type), x.shape.dims, [1])


def _channel_sums(g: HloGraph, x: Value) -> Value:
    return g.reduce("add", g.convert(x, wide(x.shape.type)), [0, *range(2, len(x.shape.dims))])


def _each(sizes: Sizes, count: int) -> list[int]:
    return list(sizes) * count if len(sizes) == 1 else list(sizes)


@lowers("mm bmm")
def matmul(g: HloGraph, a: Value, b: Value, type: str = "") -> Value:
    batch = range(len(a.shape.dims) - 2)
    return g.apply(
        "dot",
        a,
        b,
        shape=Shape(type or a.shape.type, g.result.dims),
        lhs_batch_dims=batch,
        rhs_batch_dims=batch,
        lhs_contracting_dims=[len(batch) + 1],
        rhs_contracting_dims=[len(batch)],
        operand_precision=["default" if settings().matmul_tf32 else "highest"] * 2,
    )


@lowers("addmm baddbmm")
def add_matmul(
    g: HloGraph, bias: Value, a: Value, b: Value, *, beta: float = 1, alpha: float = 1
) -> Value:
    """Only the sum is rounded. A term with a factor of 0 is not read, so its NaNs do not show."""

    def scaled(x: Value, factor: float) -> Value:
        return x if factor == 1 else x * g.like(factor, x.shape)

    product = matmul(g, a, b, wide(a.shape.type))
    product = g.like(0, product.shape) if alpha == 0 else scaled(product, alpha)
    return product if beta == 0 else product + scaled(g.like(bias, product.shape), beta)


def _convolver(
    g: HloGraph, x: Value, stride: Sizes, padding: Sizes, dilation: Sizes, groups: int
) -> Any:
    count = len(x.shape.dims) - 2
    options = {
        "layout": "NCHW",
        "stride": _each(stride, count),
        "padding": _each(padding, count),
        "dilation": _each(dilation, count),
        "groups": groups,
        "full_precision": g.layouts[0].shape.type == "f32" and not settings().convolution_tf32,
    }
    return lambda name, *operands, **more: g.op(name, *operands, **options, **more)


def _rounds_before_bias(x: Layout, weight: Layout, transposed: bool, groups: int) -> bool:
    """Eager does after cuDNN, but not on the CPU or in its own depthwise kernel."""
    is_depthwise = not transposed and 1 < groups == x.dims[1]
    return x.device.type == "cuda" and (
        not is_depthwise or x.is_channels_last or weight.is_channels_last
    )


@lowers("convolution")
def convolution(
    g: HloGraph,
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: int,
) -> Value:
    if bias is not None and not _rounds_before_bias(g.layouts[0], g.layouts[1], transposed, groups):
        x, weight = (g.convert(each, wide(each.shape.type)) for each in (x, weight))
    call = _convolver(g, x, stride, padding, dilation, groups)
    y: Value = (
        call("convolution_data_grad", x, weight, input_size=g.result.dims[2:])
        if transposed
        else call("convolution", x, weight)
    )
    return y if bias is None else y + _per_channel(g, bias, y)


@lowers("convolution_backward")
def convolution_backward(
    g: HloGraph,
    dy: Value,
    x: Value,
    weight: Value,
    bias_sizes: Sizes | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: int,
    wanted: Sequence[bool],
) -> list[Value]:
    call = _convolver(g, x, stride, padding, dilation, groups)
    if transposed:
        dx, images = call("convolution", dy, weight), (dy, x)
    else:
        dx, images = call("convolution_data_grad", dy, weight, input_size=x.shape.dims[2:]), (x, dy)
    return [
        dx,
        call("convolution_filter_grad", *images, filter_size=weight.shape.dims[2:]),
        _channel_sums(g, dy),
    ]


def _statistics(g: HloGraph, x: Value, *vectors: Value | float) -> list[Value]:
    return [g.like(vector, Shape(wide(x.shape.type), x.shape.dims[1:2])) for vector in vectors]


@lowers("_native_batch_norm_legit_no_training")
def batch_norm_inference(
    g: HloGraph,
    x: Value,
    scale: Value | None,
    offset: Value | None,
    mean: Value,
    variance: Value,
    momentum: float,
    epsilon: float,
) -> list[Value]:
    vectors = _statistics(g, x, scale or 1, offset or 0, mean, variance)
    y = g.op("batch_norm_inference", x, *vectors, epsilon=epsilon, feature_index=1)
    if g.result[1].dims == (0,):  # PyTorch's CPU kernel saves nothing.
        return [y, g.like(0, g.result[1].shape), g.like(0, g.result[2].shape)]
    return [y, mean, g.apply("rsqrt", vectors[3] + epsilon)]


@lowers("_native_batch_norm_legit_functional")
def batch_norm(
    g: HloGraph,
    x: Value,
    scale: Value | None,
    offset: Value | None,
    mean: Value,
    variance: Value,
    training: bool,
    momentum: float,
    epsilon: float,
) -> list[Value]:
    if not training:
        return [
            *batch_norm_inference(g, x, scale, offset, mean, variance, momentum, epsilon),
            mean,
            variance,
        ]
    vectors = _statistics(g, x, scale or 1, offset or 0, mean, variance)
    y, batch_mean, _, inverse_deviation, *running = g.op(
        "batch_norm_training", x, *vectors, epsilon=epsilon, momentum=momentum, feature_index=1
    )
    return [y, batch_mean, inverse_deviation, *running]


@lowers("_native_batch_norm_legit.no_stats")
def batch_norm_without_running_statistics(
    g: HloGraph, x: Value, scale: Value | None, offset: Value | None, *options: Any
) -> list[Value]:
    mean, variance = _statistics(g, x, 0, 1)
    return batch_norm(g, x, scale, offset, mean, variance, *options)


@lowers("native_batch_norm_backward")
def batch_norm_backward(
    g: HloGraph,
    dy: Value,
    x: Value,
    scale: Value | None,
    running_mean: Value,
    running_variance: Value,
    mean: Value,
    inverse_deviation: Value,
    training: bool,
    epsilon: float,
    wanted: Sequence[bool],
) -> Any:
    if training:
        vectors = _statistics(g, x, scale or 1, mean, inverse_deviation)
        dy = g.convert(dy, x.shape.type)
        return g.op(
            "batch_norm_grad", x, dy, *vectors, from_inverse_deviation=True, feature_index=1
        )
    scale, mean, variance = _statistics(g, x, scale or 1, running_mean, running_variance)
    inverse_deviation = g.apply("rsqrt", variance + epsilon)
    dy, x = (g.convert(each, mean.shape.type) for each in (dy, x))
    return [
        dy * _per_channel(g, scale * inverse_deviation, dy),
        _channel_sums(g, dy * (x - _per_channel(g, mean, x))) * inverse_deviation,
        _channel_sums(g, dy),
    ]


def _pool(
    g: HloGraph,
    arrays: Sequence[Value],
    count: int,
    window: Sizes,
    stride: Sizes,
    padding: Sizes,
    **options: Any,
) -> Value:
    """The pool of one array, or its gradient for two. They may lack a batch dimension."""
    is_batch = len(arrays[0].shape.dims) == count + 2
    result: Value = g.op(
        "pool" if len(arrays) == 1 else "pool_grad",
        *(x if is_batch else g.reshape(x, [1, *x.shape.dims]) for x in arrays),
        layout="NCHW",
        window=_each(window, count),
        stride=_each(stride or window, count),
        padding=_each(padding, count),
        **options,
    )
    return result if is_batch else g.reshape(result, result.shape.dims[1:])


@lowers("max_pool2d_with_indices")
def max_pool(
    g: HloGraph,
    x: Value,
    window: Sizes,
    stride: Sizes = (),
    padding: Sizes = (0,),
    dilation: Sizes = (1,),
    ceil_mode: bool = False,
) -> list[Value]:
    if 1 in g.used or set(dilation) != {1}:
        raise Unsupported("it is dilated, or its indices are read")
    return [_pool(g, [x], 2, window, stride, padding, mode="max", ceil_mode=ceil_mode)]


@lowers("max_pool2d_with_indices_backward")
def max_pool_backward(
    g: HloGraph,
    dy: Value,
    x: Value,
    window: Sizes,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
    indices: Value | None,
) -> Value:
    if indices is not None:
        raise Unsupported("it is dilated, or is given its indices")
    return _pool(g, [x, dy], 2, window, stride, padding, mode="max", ceil_mode=ceil_mode)


def _average(
    g: HloGraph,
    arrays: Sequence[Value],
    count: int,
    window: Sizes,
    stride: Sizes = (),
    padding: Sizes = (0,),
    ceil_mode: bool = False,
    count_padding: bool = True,
    divisor: int | None = None,
) -> Value:
    if divisor is not None:
        raise Unsupported("it overrides the divisor")
    options = {"mode": "average", "ceil_mode": ceil_mode, "count_padding": count_padding}
    return _pool(g, arrays, count, window, stride, padding, **options)


for _count in (2, 3):
    lowers(f"avg_pool{_count}d")(lambda g, x, *rest, n=_count: _average(g, [x], n, *rest))
    lowers(f"avg_pool{_count}d_backward")(
        lambda g, dy, x, *rest, n=_count: _average(g, [x, dy], n, *rest)
    )


def _even_window(x: Value, pooled: Sizes, count: int) -> list[int] | None:
    pairs = list(zip(x.shape.dims[-count:], pooled[-count:], strict=True))
    is_even = all(parts and size % parts == 0 for size, parts in pairs)
    return [size // parts for size, parts in pairs] if is_even else None


def _adaptive_average(count: int, g: HloGraph, x: Value, size: Sizes) -> Value:
    window = _even_window(x, size, count)
    return _average(g, [x], count, window) if window else adaptive_pool(g, x, count)


def _adaptive_average_backward(count: int, g: HloGraph, dy: Value, x: Value) -> Value:
    window = _even_window(x, dy.shape.dims, count)
    return _average(g, [x, dy], count, window) if window else adaptive_pool_gradient(g, dy, count)


for _count in (2, 3):
    lowers(f"_adaptive_avg_pool{_count}d")(partial(_adaptive_average, _count))
    lowers(f"_adaptive_avg_pool{_count}d_backward")(partial(_adaptive_average_backward, _count))
