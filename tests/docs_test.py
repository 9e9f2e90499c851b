"""Runs the examples that the manual shows."""

import re
import subprocess
from pathlib import Path

import pytest

CALL = re.compile(r'^y = .*? custom-call\((.*)\),\n +custom_call_target="fusor\.(\w+)".*$', re.M)
EXAMPLES = {match[2]: match for match in CALL.finditer(Path("docs/ops.md").read_text())}


def write_module(path: Path, operands: str, call: str) -> Path:
    parameters = [
        f"{name} = {shape} parameter({number})"
        for number, (shape, name) in enumerate(re.findall(r"(\w+\[[\d,]*\]) (\w+)", operands))
    ]
    path.write_text("\n".join(["HloModule example", "ENTRY main {", *parameters, call, "}"]))
    return path


@pytest.mark.parametrize("op", EXAMPLES)
def test_an_ops_example_runs_and_compiles_for_cudnn(fusor, tmp_path, op):
    module = write_module(tmp_path / "op.hlo", EXAMPLES[op][1], EXAMPLES[op][0])
    assert "matches the reference" in fusor("run", module, "--device=host", "--check").stdout
    assert "for sm_90" in fusor("compile", module, "--dnn=cudnn").stdout


def test_every_op_has_an_example(fusor, tmp_path):
    call = 'y = f32[] custom-call(), custom_call_target="fusor.unknown"'
    error = fusor("compile", write_module(tmp_path / "op.hlo", "", call), status=2).stderr
    assert set(error.partition(", only ")[2].strip().split(", ")) == set(EXAMPLES)


def test_the_stream_example_prints_its_pooled_edges():
    result = subprocess.run(["examples/stream_ops"], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "3 8\n27 35\n"), result.stderr
