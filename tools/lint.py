"""Checks or rewrites the project's format, and runs its linters. `./dev lint` calls it."""

import argparse
import hashlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLCHAIN = Path(os.environ["FUSOR_TOOLCHAIN"])
CUDNN_FRONTEND = Path(os.environ["FUSOR_CUDNN_FRONTEND"])
MATH_HEADERS = Path(os.environ["FUSOR_MATH_HEADERS"])
COMPILE_FLAGS = [
    "-std=c++20",
    "-DNDEBUG",
    "-I.",
    "-isystembazel-bin",
    f"-isystem{TOOLCHAIN}/include",
    f"-isystem{TOOLCHAIN}/targets/x86_64-linux/include",
    f"-isystem{CUDNN_FRONTEND}/include",
    f"-isystem{CUDNN_FRONTEND}/nvidia/cu13/include",
    f"-isystem{MATH_HEADERS}/cuda/targets/x86_64-linux/include",
    f"--sysroot={TOOLCHAIN}/x86_64-conda-linux-gnu/sysroot",
    f"--gcc-toolchain={TOOLCHAIN}",
    "--target=x86_64-conda-linux-gnu",
]
# For the sources that see the C API as its users do, or XLA's headers.
EMBEDDING = ("bindings/", "examples/", "tests/c_api", "tests/op_stream", "tools/")
EMBEDDING_FLAGS = [
    '-DFUSOR_VERSION=""',
    "-Ibindings/include",
    f"-isystem{ROOT}/bazel-{ROOT.name}/external/parts/include",
]


def files(*patterns: str) -> list[str]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", *patterns]
    return [
        name for name in subprocess.check_output(command, text=True).split() if Path(name).exists()
    ]


def tidy(home: Path, source: str) -> bool:
    """Runs clang-tidy, unless it has passed on the same source, headers and settings."""
    flags = COMPILE_FLAGS + (EMBEDDING_FLAGS if source.startswith(EMBEDDING) else [])
    rule = subprocess.check_output(["clang++", "-MM", source, *flags], text=True)
    digest = hashlib.sha256(" ".join(COMPILE_FLAGS).encode())
    for name in [".clang-tidy", *files("*.proto"), *rule.replace("\\\n", "").split()[1:]]:
        digest.update(Path(name).read_bytes())
    stamp = home / "passed" / digest.hexdigest()
    if not stamp.exists():
        command = [f"{home}/bin/clang-tidy", "--quiet", source, "--", *flags]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            print(result.stdout or result.stderr, flush=True)
            return False
        stamp.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--format", action="store_true", help="rewrite instead of checking")
    mode.add_argument("--clang-tidy", type=Path, help="its installation, which keeps its verdicts")
    options = parser.parse_args()
    os.chdir(ROOT)
    cpp, python = files("*.c", "*.cc", "*.h", "*.hpp", "*.proto"), files("*.py")
    starlark = files("*BUILD", "*.bzl", "WORKSPACE")

    if options.format:
        commands = [
            ["clang-format", "-i", *cpp],
            ["buildifier", *starlark],
            ["ruff", "format", "--quiet", *python],
            ["ruff", "check", "--quiet", "--fix", *python],
        ]
        return max(subprocess.call(command) for command in commands)

    commands = [
        ["clang-format", "--dry-run", "--Werror", *cpp],
        ["buildifier", "--mode=check", *starlark],
        ["ruff", "check", "--quiet", *python],
        ["ruff", "format", "--quiet", "--check", *python],
        ["mypy", *(name for name in python if not name.endswith("test.py"))],
    ]
    passed = {" ".join(command[:2]): subprocess.call(command) == 0 for command in commands}
    (options.clang_tidy / "passed").mkdir(exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = pool.map(partial(tidy, options.clang_tidy), files("*.cc"))
        passed["clang-tidy"] = all(list(verdicts))
    failed = [name for name, ok in passed.items() if not ok]
    print("lint:", ", ".join(failed) + " failed" if failed else "clean")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
