"""Builds a batch norm, a ReLU and a pool as one graph, and calls it with NumPy arrays."""

import fusor
import numpy

b = fusor.Builder()
x = b.parameter("f32", [8, 32, 32, 16])
scale, offset = b.parameter("f32", [16]), b.parameter("f32", [16])
normalized, mean, _, _ = b.op("batch_norm_training", x, scale, offset)
pooled = b.op("pool", b.op("activation", normalized, mode="relu"), mode="max", window=2)
layer = fusor.compile(b.build(pooled, mean))

images = numpy.random.default_rng(0).normal(3, 2, x.shape.dims).astype("float32")
y, means = layer(images, numpy.ones(16, "float32"), numpy.zeros(16, "float32"))
print(layer)
print(y.shape, f"{means.mean():.1f}")
