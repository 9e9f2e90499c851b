"""Executable files, the cache, profiles and the progress line."""

import hashlib
import json
import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest

EXAMPLE = Path("examples/batch_norm_relu.hlo")
HEADER = 12


def scaling(tmp_path, factor, name="scale"):
    path = tmp_path / f"times{factor}.hlo"
    path.write_text(f"""HloModule scale
ENTRY main {{
  x = f32[3] iota(), iota_dimension=0
  factor = f32[3] constant({{{factor}, {factor}, {factor}}})
  y = f32[3] parameter(0)
  big = pred[3] compare(y, y), direction=EQ
  scaled = f32[3] multiply(x, factor)
  ROOT z = f32[3] select(big, scaled, y), metadata={{op_name="{name}"}}
}}""")
    return path


@pytest.fixture
def stored(fusor, tmp_path):
    path = tmp_path / "model.fusor"
    fusor("compile", scaling(tmp_path, 2), "-o", path)
    return path


def test_an_executable_runs_without_compiling(fusor, stored, tmp_path):
    cache = tmp_path / "unused"
    for command in ("run", "bench"):
        assert "compiling again" not in fusor(command, stored, "--cache-dir", cache).stderr
    assert not cache.exists()
    assert "f32[3] 0 2 4" in fusor("run", stored, "--check").stdout
    assert "f32[3] 0 2 4" in fusor("run", stored, "--device=reference").stdout
    assert "select(" in fusor("compile", stored, "--emit=hlo").stdout


def test_an_executable_for_another_device_compiles_again(fusor, tmp_path):
    path = tmp_path / "a100.fusor"
    fusor("compile", scaling(tmp_path, 2), "--arch=sm_80", "--dnn=cudnn", "-o", path)
    result = fusor("run", path, "--device=host")
    assert "compiling again, because it was made for sm_80" in result.stderr
    assert "f32[3] 0 2 4" in result.stdout
    assert "compiling again" in fusor("compile", path).stderr
    assert fusor("compile", path, "--arch=sm_80").stderr == ""


@pytest.mark.parametrize("path", sorted(Path("tests/stored").glob("*.fusor")), ids=str)
def test_every_released_format_still_runs(fusor, path, tmp_path):
    outputs = tmp_path / "old.npz", tmp_path / "new.npz"
    assert "another build" in fusor("run", path, "--outputs", outputs[0]).stderr
    fusor("run", path.with_suffix(".hlo"), "--outputs", outputs[1])
    old, new = map(np.load, outputs)
    assert list(old) == list(new)
    for name in new:
        np.testing.assert_allclose(old[name], new[name], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: data[:7],
        lambda data: data[: len(data) // 2],
        lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
        lambda data: data.replace(b"\r\n", b"\n"),
        lambda data: data + b"\n",
    ],
)
def test_a_damaged_executable_is_refused(fusor, stored, spoil):
    stored.write_bytes(spoil(stored.read_bytes()))
    assert f"{stored}: this executable is damaged" in fusor("run", stored, status=2).stderr


def test_the_header_has_a_version_and_a_digest(fusor, stored):
    data = stored.read_bytes()
    digest = hashlib.sha256(data[HEADER + 64 :]).hexdigest().encode()
    assert data.startswith(b"\x89FUSOR\r\n0001" + digest)
    stored.write_bytes(data[:8] + b"0002" + data[HEADER:])
    assert "format 0002, and this release reads 0001" in fusor("run", stored, status=2).stderr


def test_the_cache_is_keyed_on_the_module_and_the_options(fusor, tmp_path):
    cache = tmp_path / "cache"

    def entries_after(factor, *flags):
        output = fusor("run", scaling(tmp_path, factor), "--cache-dir", cache, *flags).stdout
        assert f"0 {factor} {2 * factor}" in output
        return {path.name: path.stat().st_ino for path in cache.glob("*")}

    assert entries_after(2, "--no-cache") == {}
    first = entries_after(2)
    assert len(first) == 1
    assert entries_after(2) == first  # A rewrite would be a new file.
    assert len(entries_after(3)) == 2
    assert len(entries_after(3, "--dnn=generated")) == 3
    for path in cache.iterdir():
        path.write_bytes(path.read_bytes()[:-20])
    assert entries_after(2).items().isdisjoint(first.items())


def test_changing_one_step_compiles_one_step(fusor, tmp_path):
    cache, module = tmp_path / "cache", tmp_path / "m.hlo"

    def run(last):
        module.write_text(f"""HloModule m
            ENTRY e {{
              x = f32[3] parameter(0)
              sine = f32[3] sine(x)
              stored = f32[3] opt-barrier(sine)
              ROOT y = f32[3] {last}(stored)
            }}""")
        assert "matches" in fusor("run", module, "--check", "--cache-dir", cache).stdout
        return {(path.name, path.stat().st_ino) for path in cache.iterdir()}

    first = run("cosine")
    second = run("tanh")
    # The module and its two steps, and then a module and one step.
    assert len(first) == 3 and first < second and len(second) == 5
    for path in cache.iterdir():
        path.write_bytes(path.read_bytes()[:-9])
    assert len(run("tanh") - second) == 3


def test_the_cache_is_on_by_default(fusor, cache_home):
    fusor("run", EXAMPLE)
    assert len(list(cache_home.glob("fusor/executables/*.cached"))) == 1


def test_the_cache_drops_what_was_used_longest_ago(fusor, tmp_path):
    cache = tmp_path / "cache"
    fusor("run", scaling(tmp_path, 2), "--cache-dir", cache)
    (first,) = cache.iterdir()
    notes = cache / "notes.txt"
    notes.write_text("mine" * 100_000)
    limit = f"--cache-limit={int(2.5 * first.stat().st_size)}"
    for factor in (3, 2, 4, 2, 5):
        fusor("run", scaling(tmp_path, factor), "--cache-dir", cache, limit)
        assert first.exists()
    assert len(list(cache.glob("*.cached"))) == 2
    assert notes.exists()


def test_a_cache_that_cannot_be_written_only_costs_time(fusor, tmp_path):
    module = scaling(tmp_path, 2)
    assert "0 2 4" in fusor("run", module, "--cache-dir", module / "below_a_file").stdout


def test_a_profile_names_the_source_ops(fusor, tmp_path):
    module, trace = scaling(tmp_path, 2, r"layer \"1\"/\033[31m\377"), tmp_path / "trace.json"
    table = fusor("bench", module, "--profile").stdout
    assert "registers" in table
    assert r"layer \"1\"/\x1b[31m\xff" in table
    report = json.loads(fusor("bench", module, "--profile", "--json", "--trace", trace).stdout)
    (thunk,) = report["thunks"]
    assert thunk["bytes"] == 24
    (event,) = (e for e in json.loads(trace.read_text())["traceEvents"] if e["ph"] == "X")
    assert event["dur"] == thunk["time_us"] > 0
    assert event["args"]["sources"] == thunk["sources"]


def test_a_long_compile_shows_progress_only_on_a_terminal(binary, fusor, tmp_path):
    # A pipe that nobody reads yet holds the compiler at its first dump.
    os.mkfifo(tmp_path / "000.input.hlo")
    screen, terminal = pty.openpty()
    command = [binary, "compile", EXAMPLE, "--dump-to", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=terminal) as process:
        shown = b""
        while b" s)" not in shown:
            shown += os.read(screen, 100)
        (tmp_path / "000.input.hlo").read_text()
    assert process.returncode == 0
    assert b"fusor: simplifying (" in shown
    assert os.read(screen, 10_000).endswith(b"\r\033[K")
    assert fusor("compile", EXAMPLE).stderr == ""
