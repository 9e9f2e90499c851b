"""Lets pip install Fusor from its source. Bazel does the work."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    # pip isolates its build through variables that would blind the toolchain's own Python.
    environment = {name: value for name, value in os.environ.items() if "PYTHON" not in name}
    was_built_in = Path("bazel-bin").exists()
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["./dev", "package", folder], check=True, env=environment)
        (wheel,) = Path(folder).glob("*.whl")
        shutil.copy(wheel, wheel_directory)
    if not was_built_in:  # Bazel's server and outputs would outlive pip's temporary clone.
        subprocess.run(["./dev", "exec", "bazel", "clean", "--expunge"], env=environment)
    return wheel.name
