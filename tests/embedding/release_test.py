"""The wheel and the archive, as a user installs them."""

import os
import re
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

EXAMPLES = Path("examples").absolute()


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    with tarfile.open(next(Path("release").glob("*.tar.gz"))) as archive:
        archive.extractall(folder, filter="data")
    return next(folder.iterdir())


def test_the_library_exports_the_c_api_and_nothing_else(prefix):
    declared = re.findall(r"\b(fusor_\w+)\(", (prefix / "include/fusor/fusor.h").read_text())
    exported = run(
        "nm", "--dynamic", "--defined-only", "--just-symbols", prefix / "lib/libfusor.so"
    )
    assert set(exported.split()) == set(declared)


def test_the_library_needs_only_the_archive_and_the_system(prefix):
    paths = re.findall(r"=> (\S+)", run("ldd", prefix / "lib/libfusor.so"))
    assert [path for path in paths if not path.startswith((str(prefix), "/lib", "/usr/lib"))] == []
    assert not any("protobuf" in path for path in paths)


def test_a_c_program_builds_with_pkg_config(prefix, tmp_path):
    environment = os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = run("pkg-config", "--cflags", "--libs", "fusor", env=environment).split()
    strict = ["-std=c99", "-pedantic", "-Wall", "-Werror"]
    run("cc", *strict, EXAMPLES / "max_pool.c", *flags, "-o", tmp_path / "pool")
    assert run(tmp_path / "pool") == "5 7\n13 15\n"


def test_c_and_cpp_programs_build_with_cmake(prefix, tmp_path):
    run("cmake", "-S", EXAMPLES, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "max_pool") == "5 7\n13 15\n"
    assert run(tmp_path / "graph_and_stream") == "0 1 7 9 \n" * 2


def test_the_archive_has_the_command_and_the_manual(prefix):
    assert (prefix / "share/doc/fusor/docs/embedding.md").is_file()
    assert "matches" in run(
        prefix / "bin/fusor", "run", EXAMPLES / "batch_norm_relu.hlo", "--check"
    )


def test_the_readmes_example_runs_in_a_clean_environment(tmp_path):
    example = re.search(r"```python\n(import numpy.*?)```", Path("README.md").read_text(), re.S)[1]
    wheel = next(Path("release").glob("*.whl")).absolute()
    clean = {"cwd": tmp_path, "env": {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}}
    run(sys.executable, "-m", "venv", "venv", **clean)
    run(tmp_path / "venv/bin/pip", "install", wheel, **clean)
    assert run(tmp_path / "venv/bin/python", "-c", example, **clean) == "(8, 16, 16, 16)\n"
    assert "matches" in run(
        tmp_path / "venv/bin/fusor", "run", EXAMPLES / "batch_norm_relu.hlo", "--check", **clean
    )


def test_both_ship_the_licence_of_each_work_in_the_notice(prefix):
    manual = prefix / "share/doc/fusor"
    folders = re.findall(r"^.{20}([a-z]\S+)  ", (manual / "NOTICE").read_text(), re.M)
    assert {path.name for path in (manual / "third_party").iterdir()} == set(folders)
    assert (
        "libdevice" in next((manual / "third_party/cuda-nvvm-tools").rglob("LICENSE")).read_text()
    )
    bundled = {
        re.match(r"libfusor-([a-z0-9]+)", path.name)[1] for path in (prefix / "lib/fusor").iterdir()
    }
    assert bundled <= {"absl", "boost", "bz2", "crypto", "z", "zip", "zstd"}, "add it to the notice"
    with zipfile.ZipFile(next(Path("release").glob("*.whl"))) as wheel:
        assert set(re.findall(r"licenses/third_party/([^/]+)/", " ".join(wheel.namelist()))) == set(
            folders
        )
