"""What the tests of the bindings share."""

import functools
import os
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(autouse=True, scope="session")
def empty_cache(tmp_path_factory: pytest.TempPathFactory) -> None:
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def python() -> Callable[..., str]:
    """Runs Python with some more environment variables, and returns what it printed."""

    def run(*arguments: object, **variables: str) -> str:
        command = [sys.executable, *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


@pytest.fixture(params=["cpu", "cuda"])
def device(request: pytest.FixtureRequest) -> Iterator[str]:
    """A device of PyTorch's. No op may fall back unannounced."""
    import torch
    from fusor.torch import FallbackWarning

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU, and PyTorch for CUDA")
    torch.compiler.reset()
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False
    with warnings.catch_warnings():
        if not request.node.get_closest_marker("filterwarnings"):
            warnings.simplefilter("error", FallbackWarning)
        yield request.param


@pytest.fixture(params=["cpu", "cuda"])
def platform(request: pytest.FixtureRequest) -> Iterator[str]:
    """A platform of JAX's, as the default."""
    import jax

    if request.param == "cuda" and jax.default_backend() == "cpu":
        pytest.skip("needs a GPU, and JAX for CUDA")
    with jax.default_device(jax.devices(request.param)[0]), jax.default_matmul_precision("highest"):
        yield request.param


@pytest.fixture
def on_plugin(python: Callable[..., str], platform: str) -> Callable[..., str]:
    name = {"cpu": "host"}.get(platform, platform)
    return functools.partial(python, JAX_PLATFORMS="fusor", FUSOR_DEVICE=name)


@pytest.fixture
def segments(monkeypatch: pytest.MonkeyPatch) -> list[Any]:
    """Every segment that the PyTorch backend has compiled."""
    from fusor.torch._segment import Segment

    made, original = [], Segment.__init__

    def record(self: Any, *arguments: Any) -> None:
        made.append(self)
        original(self, *arguments)

    monkeypatch.setattr(Segment, "__init__", record)
    return made
