"""Trains a small conv net, and prints each step's loss. Nothing in it knows of Fusor:

JAX_PLATFORMS=fusor python flax_training.py
"""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import optax

CLASSES, BATCH, STEPS = 10, 32, 20


class Net(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for width in (16, 32):
            x = nn.Conv(width, (3, 3), use_bias=False)(x)
            x = nn.relu(nn.BatchNorm(use_running_average=False)(x))
            x = nn.max_pool(x, (2, 2), (2, 2))
        x = nn.Dropout(0.1, deterministic=False)(x.reshape(len(x), -1))
        return nn.Dense(CLASSES)(x)


net, optimizer = Net(), optax.sgd(0.005, momentum=0.9)
patterns = jax.random.normal(jax.random.key(0), (CLASSES, 16, 16, 3))


@partial(jax.jit, donate_argnums=0)
def step(state: Any, key: jax.Array) -> tuple[Any, jax.Array]:
    params, statistics, momentum = state
    label_key, noise_key, dropout_key = jax.random.split(key, 3)
    labels = jax.random.randint(label_key, (BATCH,), 0, CLASSES)
    images = patterns[labels] + jax.random.normal(noise_key, patterns[labels].shape)

    def loss(params: Any) -> tuple[jax.Array, Any]:
        variables = {"params": params, "batch_stats": statistics}
        logits, updated = net.apply(variables, images, rngs=dropout_key, mutable="batch_stats")
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, labels)
        return losses.mean(), updated["batch_stats"]

    (value, statistics), gradients = jax.value_and_grad(loss, has_aux=True)(params)
    updates, momentum = optimizer.update(gradients, momentum)
    return (optax.apply_updates(params, updates), statistics, momentum), value


variables = net.init(jax.random.key(1), patterns)
state = variables["params"], variables["batch_stats"], optimizer.init(variables["params"])
print(jax.devices()[0].platform)
for key in jax.random.split(jax.random.key(2), STEPS):
    state, value = step(state, key)
    print(f"{value:.5f}")
