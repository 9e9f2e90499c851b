"""Times named ops under --dnn=generated and --dnn=cudnn with `fusor bench`, and prints a table."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from report import table

MAX_POOL = {"mode": "max", "window": 3, "stride": 2, "padding": 1}
AVERAGE_POOL = {"mode": "average", "window": 3, "stride": 1, "padding": 1, "layout": "NCHW"}
LRN = {"range": 2, "alpha": 1e-4, "beta": 0.75, "layout": "NCHW"}
STEM, POOLED = "f16[128,112,112,64]", "f16[128,56,56,64]"
PLANES, DEEP = "f32[128,96,55,55]", "bf16[128,56,56,144]"

# The op, its operands, its result and its options.
CALLS: list[tuple[str, list[str], str, dict[str, Any]]] = [
    ("pool", [STEM], POOLED, MAX_POOL),
    ("pool_grad", [STEM, POOLED], STEM, MAX_POOL),
    ("pool", [PLANES], PLANES, AVERAGE_POOL),
    ("pool_grad", [PLANES, PLANES], PLANES, AVERAGE_POOL),
    ("lrn", [PLANES], PLANES, LRN),
    ("lrn_grad", [PLANES, PLANES], PLANES, LRN),
    ("convolution", [DEEP, "bf16[144,3,3,1]"], DEEP, {"groups": 144, "padding": 1}),
]


def module(op: str, operands: Sequence[str], result: str, options: dict[str, Any]) -> str:
    parameters = "".join(f"x{i} = {shape} parameter({i})\n" for i, shape in enumerate(operands))
    names = ", ".join(f"x{i}" for i in range(len(operands)))
    return (
        f"HloModule {op}\nENTRY main {{\n{parameters}y = {result} custom-call({names}), "
        f'custom_call_target="fusor.{op}", backend_config={json.dumps(options)}\n}}\n'
    )


def microseconds(fusor: Path, text: str, route: str) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".hlo") as file:
        file.write(text)
        file.flush()
        command = [str(fusor), "bench", file.name, "--device=cuda", f"--dnn={route}", "--json"]
        return f"{json.loads(subprocess.check_output(command))['time_us']:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fusor", type=Path, default="bazel-bin/tools/fusor")
    fusor = parser.parse_args().fusor
    rows = []
    for call in CALLS:
        op, operands, _, options = call
        kind = options.get("mode", "depthwise" if "groups" in options else "")
        times = [microseconds(fusor, module(*call), route) for route in ("generated", "cudnn")]
        rows.append([" ".join(filter(None, [f"`{op}`", kind, operands[0]])), *times])
    print(table(["op", "generated", "cuDNN"], rows))


if __name__ == "__main__":
    main()
