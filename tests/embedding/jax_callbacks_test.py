"""Calls from the plugin back into Python."""

import textwrap

import pytest

PRELUDE = """
import jax, jax.numpy as jnp, numpy, pytest
from jax import lax
from jax.experimental import io_callback
seen = []
def note(x, ordered=True):
    io_callback(lambda x: seen.append(x.item()), None, x, ordered=ordered)
"""


@pytest.fixture
def run(on_plugin):
    return lambda script: on_plugin("-c", PRELUDE + textwrap.dedent(script)).splitlines()


@pytest.mark.parametrize("ordered", [False, True])
def test_effects_happen_once_each_and_in_order(run, ordered):
    script = f"""
        def tell(x): note(x, {ordered})
        def test(i): tell(-i); return i < 2
        def step(i): tell(i + 100); return i + 1
        @jax.jit
        def program(x):
            tell(x); tell(x)
            if_odd = lambda _, i: (None, lax.cond(i % 2, tell, lambda _: None, i))
            lax.scan(if_odd, None, jnp.arange(4))
            lax.while_loop(test, step, 0)
            tell(x + 1)
        for x in (7, 9):
            program(x)
            jax.effects_barrier()
            print(*seen)
            seen.clear()
    """
    assert run(script) == [f"{x} {x} 1 3 0 100 -1 101 -2 {x + 1}" for x in (7, 9)]


def test_printing_and_pure_callbacks(run):
    script = """
        @jax.jit
        def program(z):
            jax.pure_callback(lambda z: 1 / 0, z, z)
            jax.debug.print("sum {}", z.sum())
            return jax.pure_callback(lambda z: z.conj(), z, z * 2) + 1
        print(program(numpy.complex64([1j, 2])).tolist())
    """
    assert run(script) == ["sum (2+1j)", "[(1-2j), (5+0j)]"]


def test_a_failure_reaches_the_caller_and_later_calls_work(run):
    script = """
        def check(x):
            if x < 0: raise KeyError("below zero")
            return x if x > 0 else x[None]
        checked = jax.jit(lambda x: jax.pure_callback(check, x, x))
        with pytest.raises(jax.errors.JaxRuntimeError, match="KeyError: 'below zero'"):
            checked(-1.0)
        with pytest.raises(jax.errors.JaxRuntimeError, match=r"must be .*\\(\\).*; got .*\\(1,\\)"):
            checked(0.0)
        print(checked(2.0))
    """
    assert run(script) == ["2.0"]


def test_a_callback_may_run_other_programs_but_not_its_own(run):
    script = """
        device = jax.devices()[0]
        def nested(f):
            on_device = lambda y: f(jax.device_put(y, device))
            return jax.jit(lambda x: jax.pure_callback(on_device, x, x))
        print(nested(jnp.negative)(2.0))
        again = nested(lambda y: again(y))
        with pytest.raises(jax.errors.JaxRuntimeError):
            again(jax.device_put(jnp.float32(1), device))
    """
    assert run(script) == ["-2.0"]
