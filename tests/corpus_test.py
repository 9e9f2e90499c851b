"""Runs the cases of ../shared/cases, where a checkout has that folder beside it."""

import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

CASES = Path(__file__).resolve().parents[2] / "shared/cases"
ROUTES = {
    "host": ["--", "--device=host"],
    "host from text": ["--text", "--", "--device=host"],
    "reference": ["--", "--device=reference"],
}

pytestmark = pytest.mark.skipif(not CASES.exists(), reason="there is no ../shared/cases")


@pytest.fixture(scope="module", params=["field", "programs", "stablehlo.tar.xz"])
def folder(request, tmp_path_factory):
    source = CASES / request.param
    if source.is_dir():
        return source
    unpacked = tmp_path_factory.mktemp("cases")
    with tarfile.open(source) as archive:
        archive.extractall(unpacked, filter="data")
    return unpacked


@pytest.mark.parametrize("route", ROUTES)
def test_every_case_passes(binary, folder, route):
    check = [sys.executable, CASES / "check.py", binary, folder, *ROUTES[route]]
    result = subprocess.run(check, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
