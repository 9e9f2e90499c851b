"""Products, convolutions, and batch norms, through the named ops."""

import math
from collections.abc import Sequence
from typing import Any

from fusor import Shape, Value
from fusor.torch._compile import settings
from fusor.torch._layout import Layout
from fusor.torch._lowerings.graph import HloGraph, Unsupported, lowers, wide

Sizes = Sequence[int]


def _per_channel(g: HloGraph, vector: Value, x: Value) -> Value:
    return g.spread(g.convert(vector, x.shape.type), x.shape.dims, [1])


def _channel_sums(g: HloGraph, x: Value) -> Value:
    return g.reduce("add", g.convert(x, wide(x.shape.type)), [0, *range(2, len(x.shape.dims))])


def each_of(sizes: Sizes, count: int) -> list[int]:
    return list(sizes) * count if len(sizes) == 1 else list(sizes)


def _contract(
    g: HloGraph,
    a: Value,
    b: Value,
    type: str,
    left: Sizes,
    right: Sizes,
    batch: Sizes = (),
    is_rough: bool | None = None,
) -> Value:
    is_rough = settings().matmul_tf32 if is_rough is None else is_rough
    return g.apply(
        "dot",
        a,
        b,
        shape=Shape(type, g.result.dims),
        lhs_batch_dims=batch,
        rhs_batch_dims=batch,
        lhs_contracting_dims=left,
        rhs_contracting_dims=right,
        operand_precision=["default" if is_rough else "highest"] * 2,
    )


@lowers("mm bmm")
def matmul(g: HloGraph, a: Value, b: Value, type: str = "") -> Value:
    batch = range(len(a.shape.dims) - 2)
    return _contract(g, a, b, type or a.shape.type, [len(batch) + 1], [len(batch)], batch)


@lowers("_scaled_mm")
def scaled_matmul(
    g: HloGraph,
    a: Value,
    b: Value,
    scale_a: Value,
    scale_b: Value,
    bias: Value | None = None,
    scale_result: Value | None = None,
    out_dtype: object = None,
    use_fast_accum: bool = False,
) -> Value:
    """One scale for a whole matrix goes into the product, as XLA spells it."""
    if g.result.shape.type.startswith("f8") or {scale_a.shape.type, scale_b.shape.type} != {"f32"}:
        raise Unsupported("its result or its scales are 8-bit floats")
    operands = [g.convert(a, "f32"), g.convert(b, "f32")]
    later = []
    for side, scale in enumerate((scale_a, scale_b)):
        if math.prod(scale.shape.dims) == 1:
            operands[side] *= g.like(g.reshape(scale, []), operands[side].shape)
        elif scale.shape.dims == ((a.shape.dims[0], 1), (1, b.shape.dims[1]))[side]:
            later.append(scale)
        else:
            raise Unsupported("it has a scale for each block")
    y = _contract(g, operands[0], operands[1], "f32", [1], [0], is_rough=use_fast_accum)
    for scale in later:
        y *= g.like(scale, y.shape)
    return y if bias is None else y + g.like(bias, y.shape)


def _blend(g: HloGraph, bias: Value, product: Value, beta: float = 1, alpha: float = 1) -> Value:
    """Only the sum is rounded. A term with a factor of 0 is not read, so its NaNs do not show."""

    def scaled(x: Value, factor: float) -> Value:
        return x if factor == 1 else x * g.like(factor, x.shape)

    product = g.like(0, product.shape) if alpha == 0 else scaled(product, alpha)
    return product if beta == 0 else product + scaled(g.like(bias, product.shape), beta)


@lowers("addmm baddbmm")
def add_matmul(g: HloGraph, bias: Value, a: Value, b: Value, **factors: float) -> Value:
    return _blend(g, bias, matmul(g, a, b, wide(a.shape.type)), **factors)


@lowers("addmv")
def add_matrix_vector(g: HloGraph, bias: Value, a: Value, v: Value, **factors: float) -> Value:
    return _blend(g, bias, _contract(g, a, v, wide(a.shape.type), [1], [0]), **factors)


@lowers("addbmm")
def add_summed_matmuls(g: HloGraph, bias: Value, a: Value, b: Value, **factors: float) -> Value:
    return _blend(g, bias, _contract(g, a, b, wide(a.shape.type), [0, 2], [0, 1]), **factors)


def _convolver(
    g: HloGraph, x: Value, stride: Sizes, padding: Sizes, dilation: Sizes, groups: int
) -> Any:
    count = len(x.shape.dims) - 2
    options = {
        "layout": "NCHW",
        "stride": each_of(stride, count),
        "padding": each_of(padding, count),
        "dilation": each_of(dilation, count),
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


def _extended(g: HloGraph, x: Value, stride: Sizes, output_padding: Sizes) -> Value:
    """With dilation, the output's padding may have room for more windows. They get zeros."""
    count = len(x.shape.dims) - 2
    pairs = zip(each_of(output_padding, count), each_of(stride, count), strict=True)
    edges: dict[int, Sizes] = {d: (0, extra // step) for d, (extra, step) in enumerate(pairs, 2)}
    return g.pad(x, 0, edges) if any(after for _, after in edges.values()) else x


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
    if transposed:
        x = _extended(g, x, stride, output_padding)
        y: Value = call("convolution_data_grad", x, weight, input_size=g.result.dims[2:])
    else:
        y = call("convolution", x, weight)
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
        dx, images = call("convolution", dy, weight), (dy, _extended(g, x, stride, output_padding))
        for d, size in enumerate(x.shape.dims):
            dx = dx if dx.shape.dims[d] == size else g.slice(dx, d, 0, size)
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
