"""Compares what this tree and an earlier commit compile a corpus to. `./dev diff` calls it."""

import argparse
import difflib
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CORPUS = [ROOT / "examples", ROOT / "tests/cases"]
STAGES = ["ptx", "thunks"]
ROUTES = ["auto", "cudnn"]
BUILT = ["fusor", "libfusor_internal.so"]


def git(*arguments: str) -> bytes:
    return subprocess.check_output(["git", "-C", ROOT, *arguments])


def build(commit: str, home: Path) -> None:
    """Leaves that commit's command in `home`, and nothing else of its build."""
    with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
        tree, built = Path(scratch, "tree"), Path(scratch, "built")
        tree.mkdir()
        built.mkdir()
        subprocess.run(["tar", "-xC", tree], input=git("archive", commit), check=True)
        try:
            subprocess.run([tree / "dev", "build"], check=True)
            for name in BUILT:
                shutil.copy(tree / "bazel-bin/tools" / name, built)
        finally:
            subprocess.run([tree / "dev", "exec", "bazel", "clean", "--expunge"], cwd=tree)
        built.rename(home)


def emit(home: Path, module: Path, flags: list[str]) -> str:
    """A refusal counts as an output."""
    result = subprocess.run(
        [home / "fusor", "compile", module.name, *flags],
        cwd=module.parent,
        env=os.environ | {"LD_LIBRARY_PATH": str(home)},
        capture_output=True,
    )
    return (result.stdout + result.stderr).decode(errors="replace")


def emit_once(home: Path, module: Path, flags: list[str]) -> str:
    key = hashlib.sha256(repr((module.name, module.read_bytes(), flags)).encode())
    known = home / key.hexdigest()
    if not known.exists():
        unfinished = known.with_suffix(f".{id(flags)}")
        unfinished.write_text(emit(home, module, flags))
        unfinished.rename(known)
    return known.read_text()


def compare(earlier: Path, case: tuple[Path, str, str]) -> str:
    module, route, stage = case
    flags = [f"--dnn={route}", f"--emit={stage}"]
    texts = emit_once(earlier, module, flags), emit(ROOT / "bazel-bin/tools", module, flags)
    if texts[0] == texts[1]:
        return ""
    label = " ".join([os.path.relpath(module), *flags])
    before, after = (text.splitlines(keepends=True) for text in texts)
    return "".join(difflib.unified_diff(before, after, label, label, n=1))


def modules_in(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    return sorted(each for each in path.rglob("*") if each.suffix in (".hlo", ".pb"))


def main() -> int:
    parser = argparse.ArgumentParser("./dev diff", description=__doc__)
    parser.add_argument("revision")
    parser.add_argument("paths", nargs="*", type=Path, help="modules, or folders of them")
    parser.add_argument("--emit", action="append", help="a stage, in place of ptx and thunks")
    parser.add_argument("--dnn", action="append", help="a route, in place of auto and cudnn")
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    for path in options.paths:
        if not modules_in(path):
            parser.error(f"there is no module at {path}")
    try:
        commit = git("rev-parse", "--verify", "-q", options.revision + "^{commit}").decode().strip()
    except subprocess.CalledProcessError:
        parser.error(f"there is no commit named {options.revision}")
    earlier = options.cache / commit
    if not earlier.exists():
        options.cache.mkdir(exist_ok=True)
        build(commit, earlier)

    modules = [each.resolve() for path in options.paths or CORPUS for each in modules_in(path)]
    cases = list(product(modules, options.dnn or ROUTES, options.emit or STAGES))
    changed = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for difference in pool.map(partial(compare, earlier), cases):
            print(difference, end="", flush=True)
            changed += bool(difference)
    print(f"diff: {changed} of {len(cases)} outputs of {len(modules)} modules differ")
    return bool(changed)


if __name__ == "__main__":
    sys.exit(main())
