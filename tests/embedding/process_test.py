"""Fusor among the other affairs of a process: signals, forks, upgrades and old drivers."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import fusor
import pytest

NEGATE = "HloModule m\nENTRY e { x = f32[] parameter(0) ROOT y = f32[] negate(x) }"
LONG_COMPILES = {
    "package": """
        b = fusor.Builder()
        x = b.parameter("f32", [64, 64])
        for i in range(15000):
            x = b.hlo("tanh", x) * b.hlo("reverse", x, dimensions=[i % 2]) + i
        module = b.build(x)
        print(flush=True)
        fusor.compile(module, "host", cache_dir="")
    """,
    "decorator": """
        import jax, fusor.jax
        def long(x):
            for i in range(3000):
                x = jax.lax.tanh(x) * jax.lax.rev(x, [i % 2]) + i
            return x
        x = jax.numpy.ones((64, 64))
        lowered = fusor.jax.jit(long, cache_dir="").lower(x)
        print(flush=True)
        lowered.compile()(x).block_until_ready()
    """,
}


@pytest.mark.parametrize("way", LONG_COMPILES)
def test_ctrl_c_stops_a_compile(way):
    command = [sys.executable, "-c", f"import fusor\nif True:{LONG_COMPILES[way]}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            time.sleep(1)
            process.send_signal(signal.SIGINT)
            assert process.wait(5) == -signal.SIGINT
        finally:
            process.kill()


def test_a_child_forked_during_a_call_can_call_too(python):
    script = """if True:
        import os, signal, threading, time, fusor, numpy
        b = fusor.Builder()
        sine = fusor.compile(b.build(b.hlo("sine", b.parameter("f32", [2_000_000]))), "host")
        x = numpy.zeros(2_000_000, "float32")
        def keep_calling():
            while True:
                sine(x)
        for _ in range(2):
            threading.Thread(target=keep_calling, daemon=True).start()
        time.sleep(0.2)
        if (child := os.fork()) == 0:
            signal.alarm(20)
            os._exit(int(sine(x).any()))
        print(os.waitpid(child, 0)[1], flush=True)
        os._exit(0)
    """
    assert python("-c", script) == "0\n"


def test_an_executable_names_the_library_that_runs_and_not_its_successor(python, tmp_path):
    shutil.copytree(Path(fusor.__file__).parent, tmp_path / "fusor")
    script = f"""if True:
        import hashlib, os, sys, fusor
        fusor.Builder()
        if sys.argv[1] == "upgraded":
            os.chdir(fusor._library.FOLDER)
            os.replace("libfusor_jax.so", "libfusor.so.1")
        print(hashlib.sha256(fusor.compile({NEGATE!r}, "host", cache_dir="").serialize()).digest())
    """
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    before = python("-c", script, "untouched", PYTHONPATH=path)
    assert python("-c", script, "upgraded", PYTHONPATH=path) == before


@pytest.mark.parametrize(
    "script",
    [
        f"import fusor; fusor.compile({NEGATE!r}); fusor.compile({NEGATE!r})",
        "import jax; jax.devices()",
    ],
    ids=["package", "plugin"],
)
def test_an_old_driver_is_named_once(script, tmp_path):
    if not (old := Path("tests/libold_nvidia.so")).exists():
        pytest.skip("needs the stand-in that Bazel builds")
    shutil.copy(old, tmp_path / "libcuda.so.1")
    environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "JAX_PLATFORMS": "fusor"}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert result.returncode == 0
    assert result.stderr.count(b"driver is for CUDA 12.2, and Fusor needs one for CUDA 13") == 1
