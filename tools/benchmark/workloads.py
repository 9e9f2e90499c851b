"""Workloads, each written once in JAX and once in PyTorch, on the same arrays.

Arrays are plain row-major. An NHWC array reaches PyTorch as a channels-last view.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import opcodes
import torch
import torch.nn.functional as F
from jax import lax

EPS = 1e-5
Spec = tuple[tuple[int, ...], str]


@dataclass(frozen=True)
class Workload:
    name: str
    inputs: list[Spec]  # Rank-1 inputs are drawn from [0.5, 1.5), the rest from N(0, 1).
    jax_fn: Callable[..., Any]
    torch_fn: Callable[..., Any]
    # The same computation in other words, for Fusor alone.
    two_pass_fn: Callable[..., Any] | None = None
    opcode_hlo: str | None = None


def to_nchw(x: Any, layout: str) -> Any:
    return x.permute(0, 3, 1, 2) if layout == "nhwc" else x


def from_nchw(x: Any, layout: str) -> Any:
    return (x.permute(0, 2, 3, 1) if layout == "nhwc" else x).contiguous()


def per_channel(v: Any, layout: str) -> Any:
    return v if layout == "nhwc" else v[:, None, None]


def batch_axes(layout: str) -> tuple[int, ...]:
    return (0, 1, 2) if layout == "nhwc" else (0, 2, 3)


def channel_spec(shape: tuple[int, ...], layout: str) -> Spec:
    return (shape[3 if layout == "nhwc" else 1],), "float32"


def window(size: int, layout: str) -> tuple[int, ...]:
    return (1, size, size, 1) if layout == "nhwc" else (1, 1, size, size)


def padding(pad: int, layout: str) -> tuple[tuple[int, int], ...]:
    return tuple((p - 1, p - 1) for p in window(pad + 1, layout))


def jax_batch_norm(
    x: Any, scale: Any, offset: Any, layout: str, two_pass: bool = False
) -> tuple[Any, Any, Any]:
    """Training batch norm with f32 statistics, spelled in primitives as JAX libraries do."""
    x = x.astype(jnp.float32)
    mean = x.mean(batch_axes(layout))
    if two_pass:
        var = jnp.square(x - per_channel(mean, layout)).mean(batch_axes(layout))
    else:
        var = jnp.maximum((x * x).mean(batch_axes(layout)) - mean * mean, 0)
    inv_std = lax.rsqrt(var + EPS)
    y = (x - per_channel(mean, layout)) * per_channel(scale * inv_std, layout)
    return y + per_channel(offset, layout), mean, inv_std


def jax_max_pool(x: Any, size: int, stride: int, pad: int, layout: str) -> Any:
    return lax.reduce_window(
        x, -jnp.inf, lax.max, window(size, layout), window(stride, layout), padding(pad, layout)
    )


def bn_forward(name: str, shape: tuple[int, ...], dtype: str, layout: str, add: bool) -> Workload:
    def in_jax(x: Any, scale: Any, offset: Any, *residual: Any, two_pass: bool = False) -> Any:
        y, mean, inv_std = jax_batch_norm(x, scale, offset, layout, two_pass)
        return jnp.maximum(sum(residual, y), 0).astype(x.dtype), mean, inv_std

    def in_torch(x: Any, scale: Any, offset: Any, *residual: Any) -> Any:
        # This entry point picks cuDNN wherever PyTorch itself would.
        y, mean, inv_std, *_ = torch._batch_norm_impl_index(
            to_nchw(x, layout), scale, offset, None, None, True, 0.1, EPS, True
        )
        return sum(residual, from_nchw(y, layout)).relu(), mean, inv_std

    big, small = (shape, dtype), channel_spec(shape, layout)
    return Workload(
        name,
        [big, small, small] + [big] * add,
        in_jax,
        in_torch,
        partial(in_jax, two_pass=True),
        opcodes.forward(shape, dtype, layout, add, EPS),
    )


def bn_backward(name: str, shape: tuple[int, ...], dtype: str, layout: str) -> Workload:
    def in_jax(dy: Any, y: Any, x: Any, scale: Any, mean: Any, inv_std: Any) -> Any:
        axes, n = batch_axes(layout), x.size // scale.size
        g = jnp.where(y > 0, dy, 0).astype(jnp.float32)
        x_hat = (x - per_channel(mean, layout)) * per_channel(inv_std, layout)
        d_offset, d_scale = g.sum(axes), (g * x_hat).sum(axes)
        dx = g - per_channel(d_offset / n, layout) - x_hat * per_channel(d_scale / n, layout)
        return (dx * per_channel(scale * inv_std, layout)).astype(x.dtype), d_scale, d_offset

    def in_torch(dy: Any, y: Any, x: Any, scale: Any, mean: Any, inv_std: Any) -> Any:
        aten = torch.ops.aten
        g, x = to_nchw(aten.threshold_backward(dy, y, 0), layout), to_nchw(x, layout)
        if dtype == "bfloat16":  # PyTorch keeps bf16 away from cuDNN's batch norm.
            dx, d_scale, d_offset = aten.native_batch_norm_backward(
                g, x, scale, None, None, mean, inv_std, True, EPS, [True] * 3
            )
        else:
            dx, d_scale, d_offset = aten.cudnn_batch_norm_backward(
                x, g, scale, None, None, mean, inv_std, EPS, x.new_empty(0, dtype=torch.uint8)
            )
        return from_nchw(dx, layout), d_scale, d_offset

    big, small = (shape, dtype), channel_spec(shape, layout)
    return Workload(
        name,
        [big] * 3 + [small] * 3,
        in_jax,
        in_torch,
        opcode_hlo=opcodes.backward(shape, dtype, layout, EPS),
    )


def stem(name: str, shape: tuple[int, ...], dtype: str) -> Workload:
    """Inference batch norm, ReLU, 3x3 max pool."""

    def in_jax(x: Any, scale: Any, offset: Any, mean: Any, var: Any) -> Any:
        y = (x - mean) * (scale * lax.rsqrt(var + EPS)) + offset
        return (jax_max_pool(jnp.maximum(y, 0).astype(x.dtype), 3, 2, 1, "nhwc"),)

    def in_torch(x: Any, scale: Any, offset: Any, mean: Any, var: Any) -> Any:
        y = F.batch_norm(to_nchw(x, "nhwc"), mean, var, scale, offset, eps=EPS).relu()
        return (from_nchw(F.max_pool2d(y, 3, 2, 1), "nhwc"),)

    return Workload(name, [(shape, dtype)] + [channel_spec(shape, "nhwc")] * 4, in_jax, in_torch)


def with_gradient(
    name: str, shape: tuple[int, ...], dtype: str, in_jax: Any, in_torch: Any
) -> Workload:
    """(x, dy) -> (y, dx) for a function of one array."""

    def jax_both(x: Any, dy: Any) -> Any:
        y, pull_back = jax.vjp(in_jax, x)
        return y, *pull_back(dy)

    def torch_both(x: Any, dy: Any) -> Any:
        y, pull_back = torch.func.vjp(in_torch, x)
        return y, *pull_back(dy)

    out = jax.eval_shape(in_jax, jax.ShapeDtypeStruct(shape, jnp.float32))
    return Workload(name, [(shape, dtype), (out.shape, dtype)], jax_both, torch_both)


def pool(
    name: str, shape: tuple[int, ...], dtype: str, layout: str, mode: str,
    size: int, stride: int, pad: int, gradient: bool,
) -> Workload:  # fmt: skip
    def in_jax(x: Any) -> Any:
        if mode == "max":
            return jax_max_pool(x, size, stride, pad, layout)
        total = lax.reduce_window(
            x, 0.0, lax.add, window(size, layout), window(stride, layout), padding(pad, layout)
        )
        return total / (size * size)

    def in_torch(x: Any) -> Any:
        op = F.max_pool2d if mode == "max" else F.avg_pool2d
        return from_nchw(op(to_nchw(x, layout), size, stride, pad), layout)

    if gradient:
        return with_gradient(name, shape, dtype, in_jax, in_torch)
    return Workload(name, [(shape, dtype)], lambda x: (in_jax(x),), lambda x: (in_torch(x),))


def lrn(name: str, shape: tuple[int, ...], dtype: str) -> Workload:
    def in_jax(x: Any) -> Any:
        pads = ((0, 0), (2, 2), (0, 0), (0, 0))
        total = lax.reduce_window(x * x, 0.0, lax.add, (1, 5, 1, 1), (1, 1, 1, 1), pads)
        return x / (2.0 + 1e-4 / 5 * total) ** 0.75

    def in_torch(x: Any) -> Any:
        return F.local_response_norm(x, 5, 1e-4, 0.75, 2.0)

    return with_gradient(name, shape, dtype, in_jax, in_torch)


def depth_to_space(name: str, shape: tuple[int, ...], dtype: str, block: int) -> Workload:
    """NCHW bias, pixel shuffle, ReLU."""
    n, c, h, w = shape

    def in_jax(x: Any, bias: Any) -> Any:
        y = (x + bias[:, None, None]).reshape(n, c // block**2, block, block, h, w)
        y = y.transpose(0, 1, 4, 2, 5, 3).reshape(n, -1, h * block, w * block)
        return (jnp.maximum(y, 0),)

    def in_torch(x: Any, bias: Any) -> Any:
        return (F.pixel_shuffle(x + bias[:, None, None], block).relu(),)

    return Workload(name, [(shape, dtype), ((c,), dtype)], in_jax, in_torch)


def space_to_depth(name: str, shape: tuple[int, ...], dtype: str) -> Workload:
    """NHWC pad by 3, 2x2 space to depth, cast to bf16."""
    n, h, w, c = shape
    rows, cols = h // 2 + 3, w // 2 + 3

    def in_jax(x: Any) -> Any:
        y = jnp.pad(x, padding(3, "nhwc")).reshape(n, rows, 2, cols, 2, c)
        return (y.transpose(0, 1, 3, 5, 2, 4).reshape(n, rows, cols, 4 * c).astype(jnp.bfloat16),)

    def in_torch(x: Any) -> Any:
        y = F.pixel_unshuffle(F.pad(to_nchw(x, "nhwc"), (3, 3, 3, 3)), 2)
        return (from_nchw(y, "nhwc").bfloat16(),)

    return Workload(name, [(shape, dtype)], in_jax, in_torch)


def dense_transition(name: str, shape: tuple[int, ...], dtype: str) -> Workload:
    """Concatenate with two 32-channel maps, training batch norm, ReLU, 2x2 average pool."""

    def in_jax(a: Any, b: Any, c: Any, scale: Any, offset: Any) -> Any:
        y, mean, inv_std = jax_batch_norm(jnp.concatenate([a, b, c], 3), scale, offset, "nhwc")
        two = window(2, "nhwc")
        total = lax.reduce_window(jnp.maximum(y, 0), 0.0, lax.add, two, two, "VALID")
        return (total / 4).astype(a.dtype), mean, inv_std

    def in_torch(a: Any, b: Any, c: Any, scale: Any, offset: Any) -> Any:
        y, mean, inv_std, *_ = torch._batch_norm_impl_index(
            to_nchw(torch.cat([a, b, c], 3), "nhwc"),
            scale,
            offset,
            None,
            None,
            True,
            0.1,
            EPS,
            True,
        )
        return from_nchw(F.avg_pool2d(y.relu(), 2), "nhwc"), mean, inv_std

    growth, small = ((*shape[:3], 32), dtype), ((shape[3] + 64,), "float32")
    return Workload(name, [(shape, dtype), growth, growth, small, small], in_jax, in_torch)


def softmax(name: str, shape: tuple[int, ...], dtype: str) -> Workload:
    def in_jax(x: Any) -> Any:
        return (jax.nn.softmax(x.astype(jnp.float32)).astype(x.dtype),)

    return Workload(name, [(shape, dtype)], in_jax, lambda x: (x.softmax(-1),))


def norm(
    name: str, shape: tuple[int, ...], dtype: str, groups: int | None, gradient: bool
) -> Workload:
    """Layer norm over the last dimension, or NCHW group norm; with `gradient`, all three too."""
    channels = shape[1] if groups else shape[-1]

    def in_jax(x: Any, scale: Any, offset: Any) -> Any:
        rows = x.astype(jnp.float32).reshape((shape[0], groups, -1) if groups else shape)
        centered = rows - rows.mean(-1, keepdims=True)
        y = centered * lax.rsqrt(jnp.square(centered).mean(-1, keepdims=True) + EPS)
        layout = "nchw" if groups else "nhwc"
        y = y.reshape(shape) * per_channel(scale, layout) + per_channel(offset, layout)
        return y.astype(x.dtype)

    def in_torch(x: Any, scale: Any, offset: Any) -> Any:
        if groups:
            return F.group_norm(x, groups, scale, offset, EPS)
        return F.layer_norm(x, (channels,), scale, offset, EPS)

    def both(vjp: Any, fn: Any) -> Callable[..., Any]:
        def run(x: Any, scale: Any, offset: Any, *dy: Any) -> Any:
            if not gradient:
                return (fn(x, scale, offset),)
            y, pull_back = vjp(fn, x, scale, offset)
            return y, *pull_back(*dy)

        return run

    big, small = (shape, dtype), ((channels,), dtype)
    inputs = [big, small, small] + [big] * gradient
    return Workload(name, inputs, both(jax.vjp, in_jax), both(torch.func.vjp, in_torch))


def bn_3d(name: str, shape: tuple[int, ...], dtype: str) -> Workload:
    """NCDHW training batch norm and ReLU."""

    def in_jax(x: Any, scale: Any, offset: Any) -> Any:
        wide = x.astype(jnp.float32)
        mean, var = wide.mean((0, 2, 3, 4)), wide.var((0, 2, 3, 4))
        y = (wide - mean[:, None, None, None]) * (scale * lax.rsqrt(var + EPS))[:, None, None, None]
        return (jnp.maximum(y + offset[:, None, None, None], 0).astype(x.dtype),)

    def in_torch(x: Any, scale: Any, offset: Any) -> Any:
        return (F.batch_norm(x, None, None, scale, offset, True, 0.1, EPS).relu(),)

    small = ((shape[1],), "float32")
    return Workload(name, [(shape, dtype), small, small], in_jax, in_torch)


def global_average(name: str, shape: tuple[int, ...], dtype: str, layout: str) -> Workload:
    axes = (1, 2) if layout == "nhwc" else (2, 3)
    return Workload(name, [(shape, dtype)], lambda x: (x.mean(axes),), lambda x: (x.mean(axes),))
