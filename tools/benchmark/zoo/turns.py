"""Runs measurements side by side. Each compiles on shared cores, and has the GPU to itself."""

import fcntl
import multiprocessing
import os
import signal
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

# A process that hangs would keep every other one from the GPU, so an alarm ends it.
LONGEST_TURN_S = 120


class Turn:
    """This process's hold on the GPU. It lets go while PyTorch traces or generates code."""

    def __init__(self) -> None:
        import torch._dynamo.convert_frame as dynamo
        import torch._inductor.compile_fx as inductor

        self.file = os.open(Path(tempfile.gettempdir(), "zoo.lock"), os.O_CREAT | os.O_WRONLY)
        self.held, self.waited = False, 0.0
        dynamo._compile = self.without(dynamo._compile)
        inductor.fx_codegen_and_compile = self.without(inductor.fx_codegen_and_compile)

    def hold(self, held: bool) -> None:
        start = time.perf_counter()
        fcntl.flock(self.file, fcntl.LOCK_EX if held else fcntl.LOCK_UN)
        signal.alarm(LONGEST_TURN_S if held else 0)
        self.held, self.waited = held, self.waited + time.perf_counter() - start

    def clock(self) -> float:
        """Seconds, less any wait for the GPU."""
        return time.perf_counter() - self.waited

    def without(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **options: Any) -> Any:
            before = self.held
            self.hold(False)
            try:
                return function(*args, **options)
            finally:
                self.hold(before)

        return call


Measure = Callable[[str, str, Turn], Sequence[Any]]


def _job(measure: Measure, name: str, peer: str) -> Sequence[Any]:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # `fusor bench` reports there.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        os.environ.update(
            XDG_CACHE_HOME=cache, TORCHINDUCTOR_CACHE_DIR=cache, TRITON_CACHE_DIR=cache
        )
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "4")
        turn = Turn()
        try:
            row = measure(name, peer, turn)
        except Exception as error:
            row = [f"failed: {error!r:.400}"]
        turn.hold(False)
    return row


def _row(measure: Measure, name: str, peer: str) -> str:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            row = process.submit(_job, measure, name, peer).result()
        except BrokenProcessPool:
            row = [f"failed: it crashed, or held the GPU for {LONGEST_TURN_S} s"]
    return "\t".join(map(str, [name, peer, *row]))


def race(measure: Measure, columns: str, names: Iterable[str], peers: str, jobs: int) -> None:
    """Prints a row for each name and peer. Each has a new process, with empty caches."""
    print("workload", "peer", *columns.split(), sep="\t", flush=True)
    runs = [(measure, name, peer) for name in names for peer in peers.split(",")]
    with ThreadPoolExecutor(jobs) as pool:
        for done in as_completed([pool.submit(_row, *run) for run in runs]):
            print(done.result(), flush=True)
