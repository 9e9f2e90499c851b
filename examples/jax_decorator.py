"""Runs one layer of a JAX program through Fusor, and differentiates through it."""

import fusor.jax
import jax
import jax.numpy as jnp


@fusor.jax.jit
def norm_relu(x: jax.Array, scale: jax.Array) -> jax.Array:
    return jax.nn.relu(jax.nn.standardize(x, axis=(0, 1, 2)) * scale)


@jax.jit
def loss(scale: jax.Array, x: jax.Array) -> jax.Array:
    return jnp.mean(norm_relu(x, scale) ** 2)


x = jax.random.normal(jax.random.key(0), (32, 16, 16, 8))
value, gradient = jax.value_and_grad(loss)(jnp.ones(8), x)
print(f"loss {value:.1f}, gradient {gradient.sum():.1f}")
