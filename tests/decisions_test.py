"""Each module of tests/decisions gives its flags, and says what `fusor compile` must print."""

import subprocess
from pathlib import Path

import pytest

MODULES = sorted(Path("tests/decisions").glob("*.hlo"))


@pytest.mark.parametrize("module", MODULES, ids=lambda path: path.stem)
def test_decision(fusor, module):
    flags = module.read_text().splitlines()[0].removeprefix("// FLAGS:").split()
    printed = fusor("compile", module, *flags).stdout
    command = ["external/toolchain/FileCheck", module]
    verdict = subprocess.run(command, input=printed, capture_output=True, text=True)
    assert verdict.returncode == 0, verdict.stderr
