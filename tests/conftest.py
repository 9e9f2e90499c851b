"""What the tests of the `fusor` command share. Bazel starts them beside their data."""

import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

Result = subprocess.CompletedProcess[str]


@pytest.fixture(autouse=True)
def cache_home(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> Path:
    """Gives each test an empty cache."""
    path = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(path))
    return path


@pytest.fixture
def binary() -> Path:
    return Path("tools/fusor").absolute()


@pytest.fixture
def fusor(binary: Path) -> Callable[..., Result]:
    """Runs the command and checks its exit status."""

    def run(*arguments: object, status: int = 0, **options: Any) -> Result:
        command = [str(binary), *map(str, arguments)]
        result = subprocess.run(
            command, capture_output=True, text=True, errors="replace", **options
        )
        assert result.returncode == status, result.stderr
        return result

    return run
