"""Runs the cases of ../shared/cases, where a checkout has that folder beside it."""

import subprocess
import sys
from pathlib import Path

import pytest

CASES = Path(__file__).resolve().parents[2] / "shared/cases"
PATTERNS = ["bn_*", "maxpool_*", "avgpool_*", "concat_*", "lrn_*", "*_to_*", "softmax"]

pytestmark = pytest.mark.skipif(not CASES.exists(), reason="there is no ../shared/cases")


@pytest.mark.parametrize("form", [[], ["--text"]], ids=["proto", "text"])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_cases_pass_on_the_host(binary, pattern, form):
    folders = sorted(CASES.glob(f"*/{pattern}"))
    assert folders
    for folder in folders:
        check = [sys.executable, CASES / "check.py", binary, folder, *form, "--", "--device=host"]
        result = subprocess.run(check, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout
