"""The decorator and the plugin, against XLA."""

import fusor.jax
import jax
import jax.numpy as jnp
import numpy
import pytest
from jax import lax


def normal(seed, *dims):
    return jax.random.normal(jax.random.key(seed), dims)


def assert_close(got, want):
    assert jax.tree.structure(got) == jax.tree.structure(want)
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert a.dtype == b.dtype
        numpy.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5)


def block(params, x):
    y = lax.conv_general_dilated(
        x, params["w"], (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
    )
    y = jax.nn.relu(jax.nn.standardize(y, (0, 1, 2)) * params["scale"])
    pooled = lax.reduce_window(y, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    return {"y": pooled, "top": y.argmax(-1)}


def test_a_few_training_steps_match(platform):
    def train(layer):
        @jax.jit
        def step(params, x):
            loss, gradients = jax.value_and_grad(lambda p: jnp.sin(layer(p, x)["y"]).mean())(params)
            return jax.tree.map(lambda p, g: p - g, params, gradients), loss

        params = {"w": normal(0, 3, 3, 4, 8), "scale": jnp.ones(8), "unused": jnp.ones(2)}
        return lax.scan(step, params, normal(1, 3, 2, 8, 8, 4)), step.lower(
            params, normal(1, 2, 8, 8, 4)
        )

    got, lowered = train(fusor.jax.jit(block))
    assert lowered.as_text().count("custom_call @fusor.run") == 2
    assert "convolution" not in lowered.as_text()
    assert_close(got, train(block)[0])


def noisy(key, x, shift=0.0):
    return jax.random.split(key)[0], jnp.tanh(x * jax.random.uniform(key, x.shape)) + shift


@jax.custom_vjp
def doubled_gradient(x):
    return jnp.sin(x)


doubled_gradient.defvjp(lambda x: (jnp.sin(x), x), lambda x, dy: (2 * dy * jnp.cos(x),))

USES = {
    "keywords and keys": lambda jit, x: jit(noisy)(jax.random.key(3), x, shift=2)[1],
    "a key as a result": lambda jit, x: jax.random.key_data(jit(noisy)(jax.random.key(3), x)[0]),
    "a closed-over tracer": lambda jit, x: jax.grad(
        lambda a: jit(lambda y: jnp.sin(a * y).sum())(x)
    )(2.0),
    "static arguments": lambda jit, x: jit(
        lambda y, n, axis: y[:n].sum(axis), static_argnums=1, static_argnames="axis"
    )(x, 2, axis=1),
    "results that need no work": lambda jit, x: jit(lambda y: (y, 1.5, None, y + 1, y))(x),
    "a static first argument": lambda jit, x: jit(lambda n, y: y[:n] * 2, static_argnums=0)(3, x),
    "one inside another": lambda jit, x: jax.value_and_grad(jit(lambda y: jit(jnp.sin)(y).sum()))(
        x
    ),
    "vmap": lambda jit, x: jax.vmap(jit(jax.nn.softmax))(x),
    "vmap of grad": lambda jit, x: jax.vmap(jax.grad(jit(jax.nn.logsumexp)))(x),
    "a second derivative": lambda jit, x: jax.grad(jax.grad(jit(lambda a: jnp.sin(a * x).sum())))(
        0.5
    ),
    "forward mode": lambda jit, x: jax.jacfwd(
        jit(lambda y: (jnp.sin(y @ y.T), y.argmax())), has_aux=True
    )(x),
    "a hessian": lambda jit, x: jax.hessian(jit(lambda y: jnp.tanh(y @ y).sum()))(x[0]),
    "a custom gradient": lambda jit, x: jax.grad(lambda y: jit(doubled_gradient)(y).sum())(x),
    "a gradient through a scan": lambda jit, x: jax.grad(
        lambda y: lax.scan(jit(lambda h, row: (jnp.sin(h * row), ())), y[0], y)[0].sum()
    )(x),
    "a loop": lambda jit, x: jit(lambda y: lax.while_loop(lambda v: v.sum() < 99, jnp.exp, y))(x),
    "an empty array": lambda jit, x: jit(lambda y: (y + 1, y.sum()))(x[:0]),
}


@pytest.mark.parametrize("use", USES)
def test_the_decorator_does_what_jax_jit_does(platform, use):
    x = normal(0, 4, 5)
    assert_close(USES[use](fusor.jax.jit, x), USES[use](jax.jit, x))


def test_a_batch_is_one_call_and_an_argument_may_be_donated(platform):
    x = normal(0, 4, 5)
    text = jax.jit(jax.vmap(fusor.jax.jit(jax.nn.softmax))).lower(x).as_text()
    assert text.count("custom_call @fusor.run") == 1 and "while" not in text
    want = x[::-1] + 1
    assert_close(fusor.jax.jit(lambda y: y[::-1] + 1, donate_argnums=0)(x), want)
    assert x.is_deleted()


def test_a_conv_net_trains_on_two_devices_as_on_one(python):
    script = """if True:
        import fusor.jax, jax, jax.numpy as jnp, numpy, pytest
        from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
        mesh = Mesh(numpy.array(jax.devices()), ("data",))
        def net(w, x):
            return jnp.tanh(jax.lax.conv(x, w, (1, 1), "SAME")).mean((1, 2, 3))
        def train(model):
            w, x = (jax.random.normal(jax.random.key(0), s) for s in [(4, 2, 3, 3), (6, 2, 5, 5)])
            step = jax.jit(jax.value_and_grad(lambda w: ((model(w, x) - 0.5) ** 2).mean()))
            calls, losses = step.lower(w).as_text().count("@fusor.run"), []
            for _ in range(3):
                loss, gradient = step(w)
                w, losses = w - 9 * gradient, [*losses, loss]
            return calls, losses
        specs = {"mesh": mesh, "in_specs": (P(), P("data")), "out_specs": P("data")}
        calls, losses = train(jax.shard_map(fusor.jax.jit(net), **specs))
        numpy.testing.assert_allclose(losses, train(net)[1], rtol=1e-5)
        x = jax.device_put(numpy.arange(4.0), NamedSharding(mesh, P("data")))
        with pytest.warns(UserWarning, match="shard_map"):
            y = fusor.jax.jit(lambda x: x * 2)(x)
        print(calls, y.tolist(), y.sharding.is_fully_replicated)
    """
    printed = python("-c", script, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="2")
    assert printed == "2 [0.0, 2.0, 4.0, 6.0] False\n"


def test_an_unsupported_op_is_named(platform):
    with pytest.raises(Exception, match="opcode rng"):
        fusor.jax.jit(lambda x: lax.rng_uniform(x, x + 1, (8,)))(1.0).block_until_ready()


def test_effects_and_unknown_options_are_refused():
    with pytest.raises(NotImplementedError, match="only pure functions"):
        fusor.jax.jit(lambda x: jax.debug.print("{}", x))(1.0)
    with pytest.raises(TypeError, match="no option 'speed', only dnn"):
        fusor.jax.jit(speed=0)


def test_the_decorators_example_runs(python):
    assert python("examples/jax_decorator.py") == "loss 0.5, gradient 1.0\n"


def test_installing_changes_no_other_program(python):
    program = "import jax; print(jax.devices(), open('/proc/self/maps').read())"
    assert "libjax" in python("-c", program) and "libfusor" not in python("-c", program)


def test_a_flax_program_has_xlas_loss_curve(python, platform, on_plugin):
    exact = {"JAX_DEFAULT_MATMUL_PRECISION": "highest"}
    name, *got = on_plugin("examples/flax_training.py", **exact).split()
    _, *want = python("examples/flax_training.py", JAX_PLATFORMS=platform, **exact).split()
    print(*zip(got, want, strict=True))
    assert name == "fusor" and float(got[-1]) < float(got[0]) / 2
    numpy.testing.assert_allclose(numpy.float32(got), numpy.float32(want), rtol=1e-3)


BUFFERS = """
import jax, jax.numpy as jnp, numpy, pytest, fusor.jax
from concurrent.futures import ThreadPoolExecutor

base = numpy.arange(24, dtype="float32").reshape(2, 3, 4)
layouts = base, base.T, base[:, ::-2], base[:0], base[0, 0, 0]
for given in (*layouts, base > 7, base.astype(jnp.bfloat16)):
    numpy.testing.assert_array_equal(jax.device_put(given), given)
    numpy.testing.assert_array_equal(jnp.copy(jax.device_put(given)).T, given.T)

x = jnp.asarray(base)
address = x.unsafe_buffer_pointer()
y = jax.jit(lambda x: x[::-1] + 1, donate_argnums=0)(x)
assert x.is_deleted() and y.unsafe_buffer_pointer() == address
numpy.testing.assert_array_equal(y, base[::-1] + 1)
numpy.testing.assert_array_equal(fusor.jax.jit(jnp.negative)(y), -y)

with ThreadPoolExecutor(4) as pool:
    sums = pool.map(lambda n: int(jnp.arange(n).sum().block_until_ready()), range(8))
    assert list(sums) == [n * (n - 1) // 2 for n in range(8)]
with pytest.raises(jax.errors.JaxRuntimeError, match="opcode rng"):
    jax.lax.rng_uniform(0.0, 1.0, (8,))
with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED.*more bytes are needed"):
    jnp.zeros((1 << 18, 1 << 18)).block_until_ready()
print(float(y.sum()))
"""


def test_the_plugins_buffers_and_errors(on_plugin):
    assert on_plugin("-c", BUFFERS) == "300.0\n"


def test_the_decorator_frees_what_jax_has_dropped(python):
    script = """if True:
        import gc, pathlib, fusor.jax, jax, numpy
        def megabytes_after(rows):
            for n in rows:
                loop = lambda x: jax.lax.fori_loop(0, 1, lambda _, a: a[::-1] + 1, x).max()
                fusor.jax.jit(loop, cache_dir="")(numpy.ones((n, 1000), "f")).block_until_ready()
                jax.clear_caches()
                gc.collect()
            return int(pathlib.Path("/proc/self/statm").read_text().split()[1]) / 256
        before = megabytes_after(range(1000, 1005))
        print(megabytes_after(range(1005, 1020)) - before)
    """
    assert float(python("-c", script, JAX_PLATFORMS="cpu")) < 40


def test_the_plugin_keeps_the_meanings_that_xla_gives(python):
    script = """if True:
        import jax, jax.numpy as jnp, numpy
        x = numpy.float32([1, numpy.nan, numpy.inf, numpy.nan])
        print(jax.jit(lambda x: (x * jnp.isfinite(x)).sum())(x), jnp.argmax(x), jnp.log2(8192.0))
    """
    assert python("-c", script, JAX_PLATFORMS="fusor") == "1.0 1 13.0\n"


def test_the_plugin_answers_or_refuses_and_never_aborts(python):
    script = """if True:
        import jax, jax.numpy as jnp, pytest
        from jax.experimental.layout import Format, Layout
        x, add = jnp.ones((2, 3)), jax.jit(lambda a, b: (a + 1, b * 2), donate_argnums=0)
        with pytest.raises(RuntimeError, match="argument 0 is donated, and the same array"):
            add(x, x)
        with pytest.raises(RuntimeError, match="arrays are row-major"):
            jax.device_put(x, Format(Layout((1, 0)), x.sharding))
        y = jax.jit(jnp.sin, out_shardings=Format(Layout((0, 1)), x.sharding))(x)
        print(y.format.layout.major_to_minor, x.sum(), bool(jax.profiler.device_memory_profile()))
    """
    assert python("-c", script, JAX_PLATFORMS="fusor") == "(0, 1) 6.0 True\n"


@pytest.mark.parametrize("form", ["text", "text from Windows", "bytecode"])
def test_the_command_reads_stablehlo(python, tmp_path, form):
    x, function = numpy.float32([1, 4]), jax.jit(jnp.sqrt)
    text = function.lower(x).as_text()
    (tmp_path / "m").write_bytes(
        {
            "text": text.encode(),
            "text from Windows": text.replace("\n", "\r\n").encode("utf-8-sig"),
            "bytecode": jax.export.export(function)(x).mlir_module_serialized,
        }[form]
    )
    numpy.save(tmp_path / "x.npy", x)
    printed = python("-m", "fusor", "run", tmp_path / "m", "--inputs", tmp_path / "x.npy")
    assert printed == "out0: f32[2] 1 2\n"
