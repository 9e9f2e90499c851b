"""The calls that JAX emits for `implementation="cudnn"`, against its own plain form."""

import fusor
import jax
import jax.numpy as jnp
import numpy
import pytest
from jax._src.cudnn import fused_attention_stablehlo as calls


@pytest.fixture(autouse=True)
def as_with_a_gpu(monkeypatch):
    monkeypatch.setattr(calls, "check_cudnn_version", lambda: 91900)
    monkeypatch.setattr(calls, "check_is_flash_attention", lambda *_, **__: None)


def draw(seed, *dims):
    return numpy.random.default_rng(seed).standard_normal(dims).astype(jnp.bfloat16)


def module_of(function, *arguments):
    lowered = jax.jit(function).trace(*arguments).lower(lowering_platforms=("cuda",))
    return lowered.compiler_ir("hlo").as_serialized_hlo_module_proto()


LENGTHS = numpy.array([7, 12], "int32")
OPTIONS = {
    "plain": {},
    "window": {"is_causal": True, "local_window_size": (3, 0), "scale": 0.5},
    "padded": {"query_seq_lengths": LENGTHS, "key_value_seq_lengths": LENGTHS[::-1]},
}


@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize("case", OPTIONS)
def test_both_passes_are_the_named_ops(case, has_bias):
    def step(how):
        def run(dy, *inputs):
            def attend(*inputs):
                return jax.nn.dot_product_attention(*inputs, implementation=how, **OPTIONS[case])

            y, pull_back = jax.vjp(attend, *inputs)
            return y, attend(*inputs), *pull_back(dy)

        return run

    arguments = [draw(i, 2, 12, heads, 8) for i, heads in enumerate((4, 4, 2, 2))]
    arguments += [draw(4, 1, 4, 12, 12)] if has_bias else []
    module = module_of(step("cudnn"), *arguments)
    assert b"SoftmaxBackward" in module
    wanted = jax.jit(step("xla"))(*(x.astype("float32") for x in arguments))
    for got, want in zip(fusor.compile(module)(*arguments), wanted, strict=True):
        assert numpy.linalg.norm(got.astype("float32") - want) < 0.01 * numpy.linalg.norm(want)


def test_heads_may_come_before_the_length():
    x = draw(0, 2, 3, 12, 8)
    module = module_of(lambda x: calls.dot_product_attention(x, x, x, qkv_layout="BNTH"), x)
    rows = x.astype("float32").swapaxes(1, 2)
    want = jax.nn.dot_product_attention(rows, rows, rows, scale=1).swapaxes(1, 2)
    numpy.testing.assert_allclose(fusor.compile(module)(x).astype("float32"), want, atol=0.02)


def test_dropout_from_a_hidden_counter_is_refused():
    x = draw(0, 2, 12, 3, 8)
    module = module_of(lambda x: calls.dot_product_attention(x, x, x, dropout_rate=0.1), x)
    with pytest.raises(fusor.Error, match="fmhaSoftmaxDropout"):
        fusor.compile(module)
