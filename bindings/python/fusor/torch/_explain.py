"""Says what the backend makes of a function, and where the time goes."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fusor import Error, Executable
from fusor.torch._events import LISTENERS, Compile, Event, Fallback

_KERNELS_SHOWN = 10


@dataclass(frozen=True)
class Kernel:
    name: str
    time_us: float
    # What its memory traffic or its arithmetic must take, whichever is more.
    bound_us: float
    sources: list[str]


@dataclass(frozen=True)
class Explanation:
    """Print it. Each executable is a list of its kernels, the slowest first."""

    compiles: list[str]
    fallbacks: list[str]
    executables: list[list[Kernel]]

    def __str__(self) -> str:
        lines = [f"{len(self.compiles)} graph(s) compiled"]
        lines += [f"  {reason}" for reason in self.compiles]
        lines += [f"{len(self.fallbacks)} fallback(s)", *(f"  {each}" for each in self.fallbacks)]
        for i, kernels in enumerate(self.executables, 1):
            total = sum(kernel.time_us for kernel in kernels)
            lines += [f"executable {i}: {len(kernels)} kernel(s), {total:.1f} us"]
            lines += [f"  {'time (us)':>10} {'bound (us)':>10}  kernel"]
            lines += [
                f"  {x.time_us:10.1f} {x.bound_us:10.1f}  {x.name}: {', '.join(x.sources[:2])}"
                for x in kernels[:_KERNELS_SHOWN]
            ]
        return "\n".join(lines)


def _time_kernels(executable: Executable) -> list[Kernel]:
    """On made-up arguments, as `fusor bench` does."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(executable.serialize())
        file.flush()
        device = executable.device.partition(":")[0]
        command = [sys.executable, "-m", "fusor", "bench", file.name, f"--device={device}"]
        done = subprocess.run([*command, "--json", "--profile"], capture_output=True, text=True)
    if done.returncode:
        raise Error(f"cannot time {executable}: {done.stderr}")
    kernels = [
        Kernel(x["name"], x["time_us"], max(x["floor_us"], x["arithmetic_us"]), x["sources"])
        for x in json.loads(done.stdout)["thunks"]
    ]
    return sorted(kernels, key=lambda kernel: -kernel.time_us)


def explain_call(call: Callable[[], Any]) -> Explanation:
    events: list[Event] = []
    LISTENERS.append(events)
    try:
        call()
    finally:
        LISTENERS[:] = [each for each in LISTENERS if each is not events]
    fallbacks = (f"{x.line}: {x.message}" for x in events if isinstance(x, Fallback))
    return Explanation(
        [x.reason for x in events if isinstance(x, Compile)],
        list(dict.fromkeys(fallbacks)),
        [_time_kernels(x) for x in events if isinstance(x, Executable)],
    )
