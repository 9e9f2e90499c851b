"""Many threads on mixed executables, and running out of memory."""

import resource
from concurrent.futures import ThreadPoolExecutor

import fusor
import pytest
import torch

THREADS = 8


def batch_norm(b, size):
    x = b.parameter("f32", [size, 28, 28, 32])
    ones = b.full(fusor.Shape("f32", (32,)), 1)
    return b.op("batch_norm_training", x, ones, ones)[0]


def products(b, size):
    x = y = b.parameter("f32", [8 * size, 64])
    for _ in range(2):
        y = b.op("matmul", y, b.hlo("tanh", b.op("matmul", x, y, transpose_a=True)))
    return y


def convolution_and_pool(b, size):
    x = b.parameter("f32", [size // 8, 16, 16, 16])
    y = b.op("convolution", x, b.full(fusor.Shape("f32", (16, 3, 3, 16)), 0.1))
    return b.op("pool", y, mode="max", window=2)


def sort(b, size):
    return b.hlo("sort", b.parameter("f32", [4, 64 * size]), dimensions=[1], to_apply="lt")


def compile_on(device, graph, size):
    b = fusor.Builder()
    return fusor.compile(b.build(graph(b, size)), {"cpu": "host"}.get(device, device))


def memory_in_use(device):
    """The host's peak, and the GPU's, in MiB."""
    free, total = torch.cuda.mem_get_info() if device == "cuda" else (0, 0)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10, (total - free) >> 20


def test_threads_on_their_own_streams_get_the_same_bits(device, python, tmp_path):
    size, runs = (64, 10_000) if device == "cuda" else (8, 5)
    graphs = batch_norm, products, convolution_and_pool, sort
    # Half of the threads share one set, and half another, so that cooperative kernels meet.
    sets = [[compile_on(device, graph, size) for graph in graphs] for _ in range(2)]
    (tmp_path / "norm.fusor").write_bytes(sets[0][0].serialize())
    plan = python("-m", "fusor", "compile", tmp_path / "norm.fusor", "--arch=sm_90")
    assert "scope=grid" in plan or device == "cpu"

    inputs = [
        [torch.randn(each.arguments[0].dims, device=device) for each in sets[0]]
        for _ in range(THREADS)
    ]
    wanted = [
        [each(x) for each, x in zip(sets[i % 2], inputs[i], strict=True)] for i in range(THREADS)
    ]
    assert wanted[0][3].equal(inputs[0][3].sort().values)
    streams = [torch.cuda.Stream() if device == "cuda" else None for _ in range(THREADS)]

    def mismatches(thread, count):
        with torch.cuda.stream(streams[thread]):
            found = torch.zeros((), dtype=torch.bool, device=device)
            for _ in range(count):
                for each, x, want in zip(
                    sets[thread % 2], inputs[thread], wanted[thread], strict=True
                ):
                    found |= (each(x) != want).any()
            return bool(found)

    with ThreadPoolExecutor(THREADS) as pool:
        assert not any(pool.map(mismatches, range(THREADS), [runs // 10 + 1] * THREADS))
        before = memory_in_use(device)
        assert not any(pool.map(mismatches, range(THREADS), [runs] * THREADS))
        after = memory_in_use(device)
    print("MiB on the host and the GPU:", before, after)
    assert after[0] - before[0] < 32 and after[1] <= before[1]


def test_a_run_succeeds_after_one_that_ran_out_of_memory(device):
    b = fusor.Builder()
    x = b.parameter("f32", [1 << 18, 16])
    huge = b.op("matmul", x, x, transpose_b=True)
    greedy = fusor.compile(
        b.build(b.op("matmul", huge, x)), {"cpu": "host"}.get(device, device), autotune=0
    )
    with pytest.raises(
        fusor.Error, match=r"out of (GPU|host) memory: \d{12} more bytes are needed"
    ) as caught:
        greedy(torch.zeros(1 << 18, 16, device=device))
    assert caught.value.code == "out_of_memory"

    x = torch.randn(4, 512, device=device)
    assert compile_on(device, sort, 8)(x).equal(x.sort().values)
