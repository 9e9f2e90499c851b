"""Packs what Bazel built into the C archive or the Python wheel. Bazel runs it."""

import argparse
import contextlib
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

from setuptools import build_meta

# Every Linux that the wheel's tag admits has these.
SYSTEM = re.compile(r"lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+)\.so")
# Where pip puts NVIDIA's libraries, seen from the package's.
NVIDIA = ["$ORIGIN/../../nvidia/cu13/lib", "$ORIGIN/../../nvidia/cudnn/lib"]


class Packer:
    def __init__(self, output: Path, version: str, patchelf: Path, licences: list[Path]) -> None:
        self.output, self.version, self.patchelf = output.absolute(), version, patchelf
        self.built, self.licences = self.output.parent, licences

    def place(self, binary: Path, target: Path, search: list[str], *edits: str) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(binary, target)
        target.chmod(0o755)
        for edit in (edits, ("--set-rpath", ":".join(search))):
            if edit:
                subprocess.run([self.patchelf, *edit, target], check=True)

    def place_libraries(self, folder: Path, search: list[str], *others: str) -> None:
        """Their dependencies get names of their own, so that no other library is given them.

        The others need nothing that the main one does not.
        """
        library = self.built / "libfusor.so.1"
        listing = subprocess.check_output(["ldd", library], text=True)
        needs = {
            name: Path(path)
            for name, path in re.findall(r"(\S+) => (/.*) \(0x", listing)
            if not SYSTEM.match(name)
        }
        private = {name: name.replace("lib", "libfusor-", 1) for name in needs}
        renames = [word for name in needs for word in ("--replace-needed", name, private[name])]
        self.place(library, folder / library.name, ["$ORIGIN/fusor", *search], *renames)
        for name in others:
            self.place(self.built / name, folder / name, ["$ORIGIN", "$ORIGIN/fusor"], *renames)
        for name, path in needs.items():
            target = folder / "fusor" / private[name]
            self.place(path, target, ["$ORIGIN"], "--set-soname", private[name], *renames)

    def place_licences(self, folder: Path) -> None:
        for text in self.licences:
            target = folder / "third_party" / str(text).partition("/licences/")[2]
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(text, target)

    def archive(self, stage: Path) -> None:
        self.place_libraries(stage / "lib", ["$ORIGIN"])
        (stage / "lib/libfusor.so").symlink_to("libfusor.so.1")
        self.place(self.built / "command", stage / "bin/fusor", ["$ORIGIN/../lib"])
        shutil.copytree("bindings/include/fusor", stage / "include/fusor")
        for folder in ("docs", "examples"):
            internal = shutil.ignore_patterns("BUILD", "__pycache__")
            shutil.copytree(folder, stage / "share/doc/fusor" / folder, ignore=internal)
        for source, folder in {
            "LICENSE": "share/doc/fusor",
            "release/NOTICE": "share/doc/fusor",
            "release/FusorConfig.cmake": "lib/cmake/Fusor",
            "release/FusorConfigVersion.cmake": "lib/cmake/Fusor",
            "release/fusor.pc": "lib/pkgconfig",
        }.items():
            (stage / folder).mkdir(parents=True, exist_ok=True)
            text = Path(source).read_text().replace("@VERSION@", self.version)
            (stage / folder / Path(source).name).write_text(text)
        self.place_licences(stage / "share/doc/fusor")
        stage.chmod(0o755)
        with tarfile.open(self.output, "w:gz", compresslevel=6) as archive:
            archive.add(stage, f"fusor-{self.version}")

    def wheel(self, stage: Path) -> None:
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree("bindings/python/fusor", stage / "fusor", ignore=ignored)
        self.place_libraries(stage / "fusor/lib", NVIDIA, "libfusor_jax.so")
        for name in ("LICENSE", "README.md", "pyproject.toml", "release/NOTICE"):
            shutil.copy(name, stage)
        self.place_licences(stage)
        platform = self.output.stem.rpartition("-")[2]
        with contextlib.chdir(stage), open(os.devnull, "w") as log, contextlib.redirect_stdout(log):
            build_meta.build_wheel("dist", {"--build-option": f"--plat-name={platform}"})
        shutil.move(stage / "dist" / self.output.name, self.output)


def main() -> None:
    kinds: dict[str, Callable[[Packer, Path], None]] = {
        "archive": Packer.archive,
        "wheel": Packer.wheel,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=kinds)
    parser.add_argument("output", type=Path)
    parser.add_argument("--version", required=True)
    parser.add_argument("--patchelf", type=Path, required=True)
    parser.add_argument("--licences", type=Path, nargs="+", required=True)
    options = parser.parse_args()
    packer = Packer(options.output, options.version, options.patchelf, options.licences)
    with tempfile.TemporaryDirectory() as stage:
        kinds[options.kind](packer, Path(stage))


if __name__ == "__main__":
    main()
