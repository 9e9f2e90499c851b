"""Whole models in plain JAX, with bf16 activations and f32 weights.

Each computes in the type of its input, so the same function gives the f32 reference.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from workloads import EPS, jax_batch_norm, jax_max_pool

Params = dict[str, Any]
CLASSES = 1000


@dataclass
class Network:
    name: str
    init: Callable[[Iterator[Any]], Params]
    # Of the parameters, the input and its labels.
    step: Callable[[Params, Any, Any], Any]
    input_shape: tuple[int, ...]
    label_shape: tuple[int, ...]
    keys: int = 64


def training(logits: Callable[[Params, Any], Any]) -> Callable[[Params, Any, Any], Any]:
    def loss(params: Params, x: Any, labels: Any) -> Any:
        log_probs = jax.nn.log_softmax(logits(params, x))
        return -jnp.take_along_axis(log_probs, labels[..., None], -1).mean()

    step: Callable[[Params, Any, Any], Any] = jax.value_and_grad(loss)
    return step


def conv_unit(keys: Iterator[Any], size: int, fan_in: int, fan_out: int) -> Params:
    filters = jax.random.normal(next(keys), (fan_out, size, size, fan_in), jnp.float32)
    ones, zeros = jnp.ones(fan_out, jnp.float32), jnp.zeros(fan_out, jnp.float32)
    filters *= (2 / (size * size * fan_in)) ** 0.5
    return {"filters": filters, "scale": ones, "offset": zeros, "mean": zeros, "var": ones}


def convolve(filters: Any, x: Any, stride: int = 1) -> Any:
    pad = filters.shape[1] // 2
    return lax.conv_general_dilated(
        x,
        filters.astype(x.dtype),
        (stride, stride),
        [(pad, pad)] * 2,
        dimension_numbers=("NHWC", "OHWI", "NHWC"),
        feature_group_count=x.shape[3] // filters.shape[3],
    )


def conv_bn(p: Params, x: Any, stride: int = 1, trains: bool = True) -> Any:
    y = convolve(p["filters"], x, stride)
    if trains:
        return jax_batch_norm(y, p["scale"], p["offset"], "nhwc")[0].astype(x.dtype)
    y = (y - p["mean"]) * (p["scale"] * lax.rsqrt(p["var"] + EPS)) + p["offset"]
    return y.astype(x.dtype)


def classify(head: Any, x: Any) -> Any:
    return (x.mean((1, 2)) @ head.astype(x.dtype)).astype(jnp.float32)


def init_resnet(keys: Iterator[Any]) -> Params:
    unit = partial(conv_unit, keys)
    blocks, fan_in = [], 64
    for width, count in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for index in range(count):
            block = {"a": unit(1, fan_in, width), "b": unit(3, width, width)}
            block["c"] = unit(1, width, 4 * width)
            if index == 0:
                block["skip"] = unit(1, fan_in, 4 * width)
            blocks.append(block)
            fan_in = 4 * width
    head = 0.01 * jax.random.normal(next(keys), (fan_in, CLASSES), jnp.float32)
    return {"stem": unit(7, 3, 64), "blocks": blocks, "head": head}


def resnet(params: Params, images: Any, trains: bool = True) -> Any:
    layer = partial(conv_bn, trains=trains)
    x = jax_max_pool(jax.nn.relu(layer(params["stem"], images, 2)), 3, 2, 1, "nhwc")
    for index, block in enumerate(params["blocks"]):
        stride = 2 if "skip" in block and index else 1
        y = jax.nn.relu(layer(block["a"], x))
        y = layer(block["c"], jax.nn.relu(layer(block["b"], y, stride)))
        x = jax.nn.relu(y + (layer(block["skip"], x, stride) if "skip" in block else x))
    return classify(params["head"], x)


# Each block's expansion, width and stride.
MOBILENET_BLOCKS = [
    (expansion, width, stride if index == 0 else 1)
    for expansion, width, count, stride in (
        (1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2),
        (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1),
    )
    for index in range(count)
]  # fmt: skip


def init_mobilenet(keys: Iterator[Any]) -> Params:
    unit = partial(conv_unit, keys)
    blocks, fan_in = [], 32
    for expansion, width, _ in MOBILENET_BLOCKS:
        wide = expansion * fan_in
        block = {"depthwise": unit(3, 1, wide), "project": unit(1, wide, width)}
        blocks.append(block | ({"expand": unit(1, fan_in, wide)} if expansion > 1 else {}))
        fan_in = width
    head = 0.01 * jax.random.normal(next(keys), (1280, CLASSES), jnp.float32)
    return {"stem": unit(3, 3, 32), "blocks": blocks, "last": unit(1, fan_in, 1280), "head": head}


def mobilenet(params: Params, images: Any) -> Any:
    x = jax.nn.relu6(conv_bn(params["stem"], images, 2))
    for block, (_, _, stride) in zip(params["blocks"], MOBILENET_BLOCKS, strict=True):
        y = jax.nn.relu6(conv_bn(block["expand"], x)) if "expand" in block else x
        y = conv_bn(block["project"], jax.nn.relu6(conv_bn(block["depthwise"], y, stride)))
        x = x + y if x.shape == y.shape else y
    return classify(params["head"], jax.nn.relu6(conv_bn(params["last"], x)))


DENSE_BLOCKS, GROWTH = (6, 12, 24, 16), 32


def init_densenet(keys: Iterator[Any]) -> Params:
    def norm(depth: int) -> Params:
        return {"scale": jnp.ones(depth), "offset": jnp.zeros(depth)}

    def unit(size: int, fan_in: int, fan_out: int) -> Params:
        return norm(fan_in) | {"filters": conv_unit(keys, size, fan_in, fan_out)["filters"]}

    blocks: list[Any] = []
    transitions, depth = [], 2 * GROWTH
    for count in DENSE_BLOCKS:
        if blocks:
            transitions.append(unit(1, depth, depth // 2))
            depth //= 2
        depths = range(depth, depth + count * GROWTH, GROWTH)
        blocks.append([(unit(1, each, 4 * GROWTH), unit(3, 4 * GROWTH, GROWTH)) for each in depths])
        depth += count * GROWTH
    head = 0.01 * jax.random.normal(next(keys), (depth, CLASSES), jnp.float32)
    stem = conv_unit(keys, 7, 3, 2 * GROWTH)
    return {
        "stem": stem,
        "blocks": blocks,
        "transitions": transitions,
        "last": norm(depth),
        "head": head,
    }


def densenet(params: Params, images: Any) -> Any:
    def bn_relu(p: Params, x: Any) -> Any:
        return jax.nn.relu(jax_batch_norm(x, p["scale"], p["offset"], "nhwc")[0].astype(x.dtype))

    def unit(p: Params, x: Any) -> Any:
        return convolve(p["filters"], bn_relu(p, x))

    x = jax_max_pool(jax.nn.relu(conv_bn(params["stem"], images, 2)), 3, 2, 1, "nhwc")
    for transition, block in zip([None, *params["transitions"]], params["blocks"], strict=True):
        if transition:
            window = (1, 2, 2, 1)
            x = lax.reduce_window(unit(transition, x), 0.0, lax.add, window, window, "VALID") / 4
        for narrow, grow in block:
            x = jnp.concatenate([x, unit(grow, unit(narrow, x))], -1)
    return classify(params["head"], bn_relu(params["last"], x))


LAYERS, WIDTH, HEADS, TOKENS, SEQUENCES = 6, 512, 8, 256, 32


def init_transformer(keys: Iterator[Any]) -> Params:
    def dense(fan_in: int, fan_out: int) -> Params:
        weights = jax.random.normal(next(keys), (fan_in, fan_out)) / fan_in**0.5
        return {"weights": weights, "bias": jnp.zeros(fan_out)}

    norm = {"scale": jnp.ones(WIDTH), "offset": jnp.zeros(WIDTH)}
    layers = [
        {name: dense(WIDTH, WIDTH) for name in ("query", "key", "value", "out")}
        | {"up": dense(WIDTH, 4 * WIDTH), "down": dense(4 * WIDTH, WIDTH)}
        | {"attention_norm": norm, "mlp_norm": norm}
        for _ in range(LAYERS)
    ]
    tokens = jax.random.normal(next(keys), (CLASSES, WIDTH))
    return {"tokens": tokens, "layers": layers, "norm": norm, "head": dense(WIDTH, CLASSES)}


def transformer(params: Params, noise: Any) -> Any:
    """A causal decoder. Its tokens come from the noise that the other networks take as images."""

    def dense(p: Params, x: Any) -> Any:
        return x @ p["weights"].astype(x.dtype) + p["bias"].astype(x.dtype)

    def norm(p: Params, x: Any) -> Any:
        standard = jax.nn.standardize(x.astype(jnp.float32), epsilon=EPS)
        return (standard * p["scale"] + p["offset"]).astype(x.dtype)

    tokens = (noise.astype(jnp.float32) * 4096).astype(jnp.int32) // 8 % CLASSES
    x = params["tokens"][tokens].astype(noise.dtype)
    for p in params["layers"]:
        y = norm(p["attention_norm"], x)
        q, k, v = (
            dense(p[name], y).reshape(*tokens.shape, HEADS, -1)
            for name in ("query", "key", "value")
        )
        scores = jnp.einsum("bqhd,bkhd->bhqk", q, k).astype(jnp.float32) / q.shape[-1] ** 0.5
        weights = jax.nn.softmax(jnp.where(jnp.tri(tokens.shape[1], dtype=bool), scores, -1e30))
        mixed = jnp.einsum("bhqk,bkhd->bqhd", weights.astype(x.dtype), v)
        x += dense(p["out"], mixed.reshape(x.shape))
        x += dense(p["down"], jax.nn.gelu(dense(p["up"], norm(p["mlp_norm"], x))))
    return dense(params["head"], norm(params["norm"], x)).astype(jnp.float32)


IMAGE = (224, 224, 3)
TEXT = (SEQUENCES, TOKENS)
NETWORKS = [
    Network("resnet50_train", init_resnet, training(resnet), (128, *IMAGE), (128,)),
    Network("resnet50_infer", init_resnet, lambda p, x, _: resnet(p, x, False), (1, *IMAGE), (1,)),
    Network("transformer_train", init_transformer, training(transformer), TEXT, TEXT),
    Network("mobilenet_v2_train", init_mobilenet, training(mobilenet), (128, *IMAGE), (128,)),
    Network("densenet121_train", init_densenet, training(densenet), (64, *IMAGE), (64,), keys=128),
]
