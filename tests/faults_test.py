"""Full disks, kills, spoilt and shared caches, and drivers that will not do."""

import ctypes
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

EXAMPLE = Path("examples/max_pool_gradient.hlo")
WRITERS = {
    "outputs": ["run", EXAMPLE, "--no-cache", "--outputs"],
    "executable": ["compile", EXAMPLE, "--no-cache", "-o"],
    "report": ["explain", EXAMPLE, "-o"],
}


def room_for(size, is_killed):
    """Past `size` bytes of a file, a write fails or the process is killed."""

    def limit():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_killed else signal.SIG_IGN)

    return {"preexec_fn": limit, "status": -signal.SIGXFSZ if is_killed else 1}


def obey_permissions():
    pr_capbset_drop, cap_dac_override = 24, 1  # Root would write anyway.
    ctypes.CDLL(None).prctl(pr_capbset_drop, cap_dac_override, 0, 0, 0)


@pytest.mark.parametrize("writer", WRITERS)
def test_an_outputs_permissions_hold(fusor, tmp_path, writer):
    old = tmp_path / "old"
    old.write_text("precious")
    old.chmod(0o400)
    message = fusor(*WRITERS[writer], old, status=1, preexec_fn=obey_permissions).stderr
    assert "Permission denied" in message and old.read_text() == "precious"
    old.chmod(0o600)
    fusor(*WRITERS[writer], old)
    assert old.stat().st_size > 500 and old.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("writer", WRITERS)
def test_a_full_disk_is_named(fusor, writer):
    message = fusor(*WRITERS[writer], "/dev/full", status=1).stderr
    assert "/dev/full: cannot write: No space left on device" in message


@pytest.mark.parametrize("is_killed", [False, True], ids=["full", "killed"])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_write_that_stops_leaves_the_old_file(fusor, tmp_path, writer, is_killed):
    old, link = tmp_path / "old", tmp_path / "link"
    old.write_text("precious")
    link.symlink_to(old)
    for path in (old, link):
        message = fusor(*WRITERS[writer], path, **room_for(500, is_killed)).stderr
        assert old.read_text() == "precious"
        assert is_killed or f"{path}: cannot write: File too large" in message
    assert is_killed or sorted(tmp_path.iterdir()) == [link, old]
    fusor(*WRITERS[writer], link)
    assert link.is_symlink() and old.stat().st_size > 500


@pytest.fixture
def run_cached(fusor, tmp_path):
    """Checks the result, and returns the cache's entries."""
    want = fusor("run", EXAMPLE, "--no-cache").stdout

    def run(**options):
        result = fusor("run", EXAMPLE, "--cache-dir", tmp_path, **options)
        assert result.returncode != 0 or result.stdout == want
        return {path: path.read_bytes() for path in tmp_path.glob("*.cached")}

    return run


def test_a_cache_entry_is_whole_or_absent(run_cached):
    assert run_cached(**room_for(500, is_killed=False) | {"status": 0}) == {}
    assert run_cached(**room_for(500, is_killed=True)) == {}
    assert len(run_cached()) == 1


@pytest.mark.parametrize(
    "spoil",
    [lambda data: b"", lambda data: data[:-1], lambda data: data[:200] + bytes(len(data) - 200)],
    ids=["emptied", "cut", "zeroed"],
)
def test_a_corrupt_cache_entry_is_replaced(run_cached, spoil):
    ((path, whole),) = run_cached().items()
    path.write_bytes(spoil(whole))
    assert run_cached()[path] not in (b"", spoil(whole))


def test_a_read_only_cache_is_read_and_left_alone(run_cached, tmp_path):
    tmp_path.chmod(0o555)
    assert run_cached(preexec_fn=obey_permissions) == {}
    tmp_path.chmod(0o755)
    entries = run_cached()
    tmp_path.chmod(0o555)
    assert run_cached(preexec_fn=obey_permissions) == entries


@pytest.mark.parametrize("limit", ["1GB", "1KB"])
def test_processes_share_a_cache(binary, tmp_path, limit):
    command = [binary, "run", EXAMPLE, f"--cache-dir={tmp_path}/cache", f"--cache-limit={limit}"]
    outputs = [tmp_path / f"{i}.npz" for i in range(6)]
    processes = [subprocess.Popen([*command, "--outputs", path]) for path in outputs]
    assert [process.wait() for process in processes] == [0] * len(outputs)
    for path in outputs:
        np.testing.assert_array_equal(np.load(path)["out0"], np.load(outputs[0])["out0"])
    assert len(list(tmp_path.glob("cache/*"))) == (limit == "1GB")


@pytest.mark.parametrize(
    ("driver", "cause"),
    [
        (EXAMPLE, "cannot load NVIDIA's driver"),
        ("tests/libold_nvidia.so", "driver is for CUDA 12.2, and Fusor needs one for CUDA 13"),
    ],
    ids=["missing", "old"],
)
def test_a_driver_that_will_not_do_is_named(fusor, tmp_path, driver, cause):
    shutil.copy(driver, tmp_path / "libcuda.so.1")
    environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    assert cause in fusor("run", EXAMPLE, "--device=cuda", status=1, env=environment).stderr
    result = fusor("run", EXAMPLE, "--check", env=environment)
    assert "device: host" in result.stderr and cause in result.stderr
