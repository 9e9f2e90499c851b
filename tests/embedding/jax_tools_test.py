"""JAX's options, descriptions and caches, on the plugin."""

import json
import re
import textwrap


def test_options_come_from_jit_or_else_the_environment(on_plugin, tmp_path):
    script = f"""
        import jax, pytest
        jax.jit(abs, compiler_options={{"cache_dir": "{tmp_path}/given", "xla_dump_to": "x"}})(1.0)
        jax.jit(jax.lax.neg)(1.0)
        for options, complaint in (({{"speed": 1}}, "no 'speed'"), ({{"tf32": 3}}, "true or")):
            with pytest.raises(jax.errors.JaxRuntimeError, match=complaint):
                jax.jit(abs, compiler_options=options)(1.0)
    """
    on_plugin("-c", textwrap.dedent(script), FUSOR_CACHE_DIR=f"{tmp_path}/usual")
    assert [len(list((tmp_path / each).iterdir())) for each in ("given", "usual")] == [1, 1]


def test_an_executable_describes_itself_and_serializes(on_plugin):
    script = """
        import jax, jax.numpy as jnp, numpy
        from jax.experimental import serialize_executable as packing
        device, x = jax.devices()[0], numpy.ones((8, 16), "float32")
        product = jax.jit(lambda a, b: (a @ b.T, -b), donate_argnums=1).lower(x, x).compile()
        memory = product.memory_analysis()
        print(" dot(" in product.as_text(), product.output_formats[0].layout.major_to_minor)
        print(memory.argument_size_in_bytes, memory.output_size_in_bytes, end=" ")
        print(memory.alias_size_in_bytes)
        print(2 * 8 * 8 * 16 <= product.cost_analysis()["flops"] <= 2 * 8 * 8 * 16 + 128)
        parts = packing.serialize(product)
        again = packing.deserialize_and_load(*parts, execution_devices=[device])
        print(again(x, jnp.array(x))[0][0, 0])
        before = device.memory_stats()["bytes_in_use"]
        large = jax.device_put(numpy.ones(1000, "int8"))
        print(device.memory_stats()["bytes_in_use"] - before)
    """
    printed = on_plugin("-c", textwrap.dedent(script))
    assert printed.splitlines() == ["True (0, 1)", "1024 768 512", "True", "16.0", "1000"]


def test_jaxs_persistent_cache_is_written_and_read(on_plugin, tmp_path):
    script = """
        import jax
        jax.monitoring.register_event_listener(lambda name, **_: print(name.split("/")[-1]))
        print(jax.jit(abs)(-2.0))
    """
    settings = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
    settings["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    first, second = (on_plugin("-c", textwrap.dedent(script), **settings).split() for _ in range(2))
    assert "cache_hits" not in first and second[-2:] == ["cache_hits", "2.0"]


def test_a_page_names_the_users_line(on_plugin, tmp_path):
    program = tmp_path / "model.py"
    program.write_text(
        "import jax\ndef wave(x):\n    return jax.numpy.sin(x)\njax.jit(wave)(1.0)\n"
    )
    on_plugin(program, FUSOR_EXPLAIN_DIR=str(tmp_path / "pages"))
    page, module = re.findall(r'href="(.*?)"', (tmp_path / "pages/index.html").read_text())
    data = re.search(r'id="data">(.*?)</script>', (tmp_path / "pages" / page).read_text())
    steps = [node["step"] for node in json.loads(data[1])["after"][0]["nodes"] if "step" in node]
    assert steps[0]["sources"] == [f"jit(wave)/sin at {program}:3"]
    assert on_plugin("-m", "fusor", "run", tmp_path / "pages" / module).startswith("out0: f32[]")


def test_arrays_leave_by_dlpack_and_outlive_their_source(on_plugin):
    script = """
        import jax.numpy as jnp, torch
        for name in ("float32", "bfloat16", "bool", "complex64", "int8", "float8_e4m3fn"):
            x = jnp.arange(6).reshape(2, 3).astype(name)
            y = torch.from_dlpack(x)
            x.delete()
            want = torch.arange(6).reshape(2, 3).to(getattr(torch, name))
            assert y.dtype == want.dtype and y.tolist() == want.tolist(), y
        print(torch.from_dlpack(jnp.float32(3)).item(), *torch.from_dlpack(jnp.ones((0, 2))).shape)
    """
    assert on_plugin("-c", textwrap.dedent(script)).split() == ["3.0", "0", "2"]


def test_arrays_move_to_pinned_host_memory_and_back(on_plugin):
    script = """
        import jax, jax.numpy as jnp
        x = jnp.arange(1000.0)
        device, host = x.sharding, x.sharding.with_memory_kind("pinned_host")
        before = jax.devices()[0].memory_stats()["bytes_in_use"]
        away = jax.device_put(x, host)
        print(away.sharding.memory_kind, jax.devices()[0].memory_stats()["bytes_in_use"] - before)
        back = jax.device_put(away, device)
        print(back.sharding.memory_kind, back.sum(), away.tolist() == x.tolist())
        print(jax.jit(lambda x: jax.device_put(x, device).sum())(away))
    """
    printed = on_plugin("-c", textwrap.dedent(script))
    assert printed.splitlines() == ["pinned_host 0", "device 499500.0 True", "499500.0"]


def test_the_profiler_shows_each_step_with_its_source(on_plugin, tmp_path):
    script = f"""
        import jax, jax.numpy as jnp, pathlib
        f, x = jax.jit(lambda x: jnp.tanh(x)), jnp.ones(8)
        f(x)
        with jax.profiler.trace("{tmp_path}"):
            assert f(x)[0] == f(x)[1] != 1
        path = next(pathlib.Path("{tmp_path}").rglob("*.xplane.pb"))
        planes = jax.profiler.ProfileData.from_file(str(path)).planes  # JAX for CUDA adds its own.
        lines = [line for plane in planes for line in plane.lines if line.name == "Fusor"]
        events = [event for line in lines for event in line.events]
        assert all(0 < event.start_ns < 1e11 and event.duration_ns > 0 for event in events)
        print(sum("tanh" in dict(event.stats)["tf_op"] for event in events))
    """
    assert on_plugin("-c", textwrap.dedent(script)).split() == ["2"]
