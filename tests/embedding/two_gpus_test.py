"""Executables, caches and streams on `cuda:1`, against a stand-in for the driver."""

import textwrap
from pathlib import Path

import pytest

DRIVER = Path("tests/two_gpus/libcuda.so.1")
PROGRAM = """
    import ctypes, pickle, sys, threading, fusor, numpy
    driver = ctypes.CDLL("libcuda.so.1")

    # Five kernels, so that it is recorded.
    b = fusor.Builder()
    results = [b.parameter("f32", [n, 64]) for n in range(1, 6)]
    module = b.build(*(-x for x in results))
    arguments = [numpy.ones((n, 64), "float32") for n in range(1, 6)]

    def launches_of(executable):
        before = [driver.launches_on(gpu) for gpu in (0, 1)]
        executable(*arguments)
        return [driver.launches_on(gpu) - before[gpu] for gpu in (0, 1)]

    def compile_on(device):
        return fusor.compile(module, device, autotune=0, cache_dir=sys.argv[1])

    first, second = compile_on("cuda:0"), compile_on("cuda:1")
    print([launches_of(each) for _ in range(3) for each in (first, second)])
    thread = threading.Thread(target=lambda: print(launches_of(second), driver.current_gpu()))
    thread.start()
    thread.join()
    moved = fusor.compile(first.serialize(), "cuda:1", autotune=0, cache_dir="")
    print(launches_of(moved), pickle.loads(pickle.dumps(first)).device, driver.current_gpu())
"""


@pytest.mark.skipif(not DRIVER.exists(), reason="needs the stand-in that Bazel builds")
def test_each_executable_keeps_to_its_own_gpu(python, tmp_path):
    search = f"{DRIVER.parent.resolve()}:{Path('external/toolchain').resolve()}"
    printed = python("-c", textwrap.dedent(PROGRAM), tmp_path, LD_LIBRARY_PATH=search)
    assert printed.splitlines() == [
        "[[5, 0], [0, 5], [1, 0], [0, 1], [1, 0], [0, 1]]",
        "[0, 1] -1",
        "[0, 5] cuda:0 -1",
    ]
    assert {b"sm_86" in entry.read_bytes() for entry in tmp_path.iterdir()} == {True, False}
