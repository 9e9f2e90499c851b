"""Executables beside a program's own streams, threads and CUDA graphs."""

import gc
import threading
import time

import fusor
import pytest
import torch

pytestmark = pytest.mark.skipif(
    not torch.cuda.is_available(), reason="needs a GPU, and PyTorch for CUDA"
)
LONG_SLEEP = 400_000_000


def doubler(*dims):
    b = fusor.Builder()
    return fusor.compile(b.build(b.parameter("f32", dims) * 2), "cuda")


def with_every_kind_of_memory():
    """It has constants, a library's workspace, an arena, and a barrier across the grid."""
    b = fusor.Builder()
    x = b.parameter("f32", [32, 1 << 16])
    total = b.hlo("reduce", x, b.full(fusor.Shape("f32", ()), 0), dimensions=[0, 1], to_apply="add")
    centered = x - b.hlo("broadcast", total / (1 << 21), shape=x.shape)
    product = b.op("matmul", centered, x, transpose_b=True)
    return fusor.compile(b.build(product + b.constant(torch.eye(32).numpy())), "cuda", autotune=0)


def layers(count):
    b = fusor.Builder()
    x, w = b.parameter("f32", [256, 256]), b.parameter("f32", [256, 256])
    for _ in range(count):
        x = b.hlo("tanh", b.op("matmul", x, w))
    return fusor.compile(b.build(x), "cuda", cache_dir="")


def test_two_graphs_of_one_executable_replay_side_by_side():
    executable = with_every_kind_of_memory()
    inputs = [torch.randn(32, 1 << 16, device="cuda") for _ in range(2)]
    wanted = [executable(x) for x in inputs]
    streams, graphs, results = [torch.cuda.Stream() for _ in inputs], [], []
    for stream, x in zip(streams, inputs, strict=True):
        graphs.append(torch.cuda.CUDAGraph())
        with torch.cuda.graph(graphs[-1], stream=stream):
            results.append([executable(x) for _ in range(8)])
    del executable  # The graphs keep what they need of it.
    gc.collect()
    for _ in range(10):
        for stream, graph in zip(streams, graphs, strict=True):
            with torch.cuda.stream(stream):
                torch.cuda._sleep(2_000_000)
                graph.replay()
        torch.cuda.synchronize()
        for runs, want in zip(results, wanted, strict=True):
            assert all(run.equal(want) for run in runs)


def test_compiling_and_freeing_spoil_no_capture():
    old, x = with_every_kind_of_memory(), torch.randn(32, 1 << 16, device="cuda")
    old(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = x + 1
        del old
        gc.collect()
        y = doubler(*x.shape)(y)
    graph.replay()
    assert y.equal((x + 1) * 2)


def test_freeing_waits_for_a_run_in_flight():
    executable, x = with_every_kind_of_memory(), torch.randn(32, 1 << 16, device="cuda")
    want = executable(x)
    torch.cuda._sleep(LONG_SLEEP)
    got = executable(x)
    del executable
    assert torch.cuda.current_stream().query()
    assert got.equal(want)


def test_hidden_copies_and_new_results_follow_the_stream_argument():
    executable, x = doubler(1024, 1024), torch.randn(1024, 1024, device="cuda")
    side, out = torch.cuda.Stream(), torch.empty_like(x)
    torch.cuda.synchronize()
    torch.cuda._sleep(LONG_SLEEP)
    torch.zeros_like(x)  # Its memory is free at once, but is zeroed after the sleep.
    executable(x.t(), out=out, stream=side.cuda_stream)
    new = executable(x, stream=side.cuda_stream)
    torch.cuda.synchronize()
    assert out.equal(2 * x.t()) and new.equal(2 * x)


def test_another_thread_may_synchronize_the_device():
    failures, done = [], threading.Event()

    def watch():
        while not done.wait(0.0001):
            try:
                torch.cuda.synchronize()
            except RuntimeError as error:
                failures.append(error)

    x, w = torch.randn(256, 256, device="cuda"), torch.randn(256, 256, device="cuda") / 16
    outs = [torch.empty_like(x) for _ in range(8)]
    thread = threading.Thread(target=watch)
    thread.start()
    try:
        executable = layers(12)
        for out in outs * 4:
            executable(x, w, out=out)
            time.sleep(0.002)
    finally:
        done.set()
        thread.join()
    assert not failures
    assert all(out.equal(executable(x, w)) for out in outs)
