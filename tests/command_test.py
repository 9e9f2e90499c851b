"""The `fusor` command as people call it: its results, its files and its errors."""

import gzip
import json
import re
from pathlib import Path

import numpy as np
import pytest

EXAMPLE = Path("examples/batch_norm_relu.hlo")
SCALE = """HloModule scale
ENTRY main {
  x = f32[2,3] parameter(0)
  factor = f32[] parameter(1)
  factors = f32[2,3] broadcast(factor), dimensions={}
  ROOT y = f32[2,3] multiply(x, factors)
}
"""
X = np.arange(6, dtype="f4").reshape(2, 3)
TWO = np.float32(2)


@pytest.fixture
def module(tmp_path):
    path = tmp_path / "scale.hlo"
    path.write_text(SCALE)
    return path


@pytest.fixture
def run(fusor, tmp_path):
    def with_arrays(module, *arrays, flags=(), save=np.savez):
        inputs, outputs = tmp_path / "in.npz", tmp_path / "out.npz"
        save(inputs, **{f"arg{i}": array for i, array in enumerate(arrays)})
        fusor("run", module, f"--inputs={inputs}", f"--outputs={outputs}", *flags)
        return list(np.load(outputs).values())

    return with_arrays


@pytest.mark.parametrize("example", sorted(Path("examples").glob("*.hlo")), ids=str)
def test_examples_are_right_and_one_kernel(fusor, example):
    result = fusor("run", example, "--check")
    assert "device: " in result.stderr
    assert "matches the reference evaluator" in result.stdout
    assert "1 thunk(s)" in fusor("compile", example).stdout


@pytest.mark.parametrize("device", ["auto", "host", "reference"])
def test_batch_norm_matches_numpy(run, device):
    random = np.random.default_rng(0)
    x, scale, offset = (random.normal(size=s).astype("f4") for s in [(8, 28, 28, 64), 64, 64])
    mean, variance = x.mean((0, 1, 2), dtype="f8"), x.var((0, 1, 2), dtype="f8")
    y = np.maximum((x - mean) / np.sqrt(variance + 1e-5) * scale + offset, 0)
    results = run(EXAMPLE, x, scale, offset, flags=[f"--device={device}"])
    for got, want in zip(results, [y, mean, variance], strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    "saved",
    [
        SCALE.replace("\n", "\r\n"),
        "\ufeff" + SCALE,
        SCALE.replace(" ", "\t"),
        SCALE.rstrip(),
        "// A comment.\n" + SCALE.replace("(x,", "(x /* the data */,"),
    ],
    ids=["crlf", "bom", "tabs", "no_last_newline", "comments"],
)
def test_text_reads_however_it_was_saved(run, module, saved):
    module.write_bytes(saved.encode())
    np.testing.assert_array_equal(run(module, X, TWO)[0], 2 * X)


@pytest.mark.parametrize("x", [X, np.asfortranarray(X), X.astype(">f4")], ids=["c", "f", "big"])
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_arrays_read_however_they_were_saved(run, module, x, save):
    np.testing.assert_array_equal(run(module, x, TWO, save=save)[0], 2 * X)


def test_npy_files_and_unnamed_arrays_are_taken_in_order(fusor, module, tmp_path):
    for name, array in {"x.npy": np.asfortranarray(X.astype(">f4")), "two.bin": TWO}.items():
        with open(tmp_path / name, "wb") as file:
            np.save(file, array)
    np.savez(tmp_path / "both.npz", X, TWO)
    for names in (["x.npy", "two.bin"], ["both.npz"]):
        flags = [word for name in names for word in ("--inputs", tmp_path / name)]
        assert "0 2 4 6 8 10" in fusor("run", *flags, module).stdout
    twice = [f"--inputs={tmp_path}/{name}" for name in ("x.npy", "both.npz")]
    assert "both.npz: arg0 is given twice" in fusor("run", module, *twice, status=2).stderr
    assert (
        "neither a .npy array nor a .npz"
        in fusor("run", module, "--inputs", module, status=2).stderr
    )


@pytest.mark.parametrize("name", ["m", "m.pb", "m.txt", "m.fusor"])
def test_the_extension_does_not_matter(run, module, name):
    np.testing.assert_array_equal(run(module.rename(module.with_name(name)), X, TWO)[0], 2 * X)


def test_a_written_proto_runs(fusor, run, module, tmp_path):
    fusor("compile", module, "--emit=proto", "-o", tmp_path / "m.pb")
    np.testing.assert_array_equal(run(tmp_path / "m.pb", X, TWO)[0], 2 * X)


@pytest.mark.parametrize(
    ("stage", "mark"),
    [
        ("hlo", "batch-norm-training("),
        ("optimized", "fusion("),
        ("mlir", "arith.mulf"),
        ("llvm", "ptx_kernel"),
        ("ptx", ".target sm_90"),
        ("thunks", "reduction"),
    ],
)
def test_each_stage_prints(fusor, stage, mark):
    assert mark in fusor("compile", EXAMPLE, f"--emit={stage}").stdout


def test_thunks_show_the_route(fusor):
    assert "cudnn batch-norm-training" in fusor("compile", EXAMPLE, "--dnn=cudnn").stdout
    assert "cudnn" not in fusor("compile", EXAMPLE, "--dnn=generated").stdout


def test_passes_are_dumped(fusor, tmp_path):
    fusor("compile", EXAMPLE, f"--dump-to={tmp_path}/passes")
    assert {"input", "expand-batch-norm", "fuse"} <= {
        path.name.split(".")[1] for path in (tmp_path / "passes").iterdir()
    }


def test_bench_reports_time_launches_and_bandwidth(fusor, module):
    report = json.loads(fusor("bench", module, "--json").stdout)
    assert (report["launches"], report["bytes"]) == (1, 52)
    assert report["bytes_per_second"] == pytest.approx(52e6 / report["time_us"])
    assert report["copy_bytes_per_second"] > 0


@pytest.mark.parametrize(
    ("text", "causes"),
    [
        ("", ["empty"]),
        ("hello", ["neither HLO text"]),
        (SCALE[:-30], ["line 6", "cut short"]),
        (SCALE.replace("y = f32", "y = s32"), ["instruction y", "s32[2,3]", "f32[2,3]"]),
        (SCALE.replace("x, factors", "x, factor"), ["instruction y", "must be f32[2,3]"]),
        (SCALE.replace("x, factors", "x, z"), ["line 6, column 33", "z is not defined"]),
        (SCALE.replace("multiply", "frobnicate"), ["instruction y", "frobnicate"]),
        (SCALE.replace("f32", "s1"), ["instruction x", "s1"]),
        (
            SCALE.replace("parameter(0)", "constant({...})"),
            ["line 3", "print_large_constants=True"],
        ),
        (
            "module @jit_f {\n  func.func public @main() {\n",
            ["StableHLO", "python -m fusor compile"],
        ),
        (b"ML\xefR\rStableHLO_v1", ["StableHLO", "python -m fusor compile"]),
        (SCALE.encode("utf-16"), ["save it as UTF-8"]),
        (gzip.compress(SCALE.encode(), mtime=0), ["gunzip it"]),
        (b"\x93NUMPY\x01\x00", ["a NumPy array"]),
        ('name: "m"\ncomputations {\n  root_id: x\n}', ["line 3, column 12", "integer"]),
        ("hlo_module {\n computations {\n  root_id: x\n}}", ["line 3, column 12", "got: x"]),
        ("hlo { hlo_module { computations {\n  name: 1\n}}}", ["line 2, column 9", "string"]),
        (
            SCALE.replace("(1)", "(1"),
            ["line 5, column 3: expected ')'", "\n    factors = ", "\n    ^"],
        ),
    ],
    ids=lambda value: value[-1].strip() if isinstance(value, list) else "",
)
def test_a_bad_module_is_named_with_its_cause(fusor, module, text, causes):
    module.write_bytes(text if isinstance(text, bytes) else text.encode())
    message = fusor("run", module, status=2).stderr
    assert all(part in message for part in [str(module), *causes]), message


def test_a_missing_module_is_named(fusor):
    assert "nowhere.hlo" in fusor("run", "nowhere.hlo", status=2).stderr


def test_a_cut_proto_is_refused(fusor, module, tmp_path):
    proto = tmp_path / "m.pb"
    fusor("compile", module, "--emit=proto", "-o", proto)
    whole = proto.read_bytes()
    for length in range(1, len(whole), 7):
        proto.write_bytes(whole[:length])
        assert str(proto) in fusor("run", proto, status=2).stderr


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"arg0": X}, "arg1 is missing, for parameter factor"),
        ({"arg0": X.T, "arg1": TWO}, "arg0 is f32[3,2], but parameter x"),
        ({"arg0": X.astype("f8"), "arg1": TWO}, "is f32[2,3]; save it with .astype(numpy.float32)"),
        ({"arg0": X, "arg1": TWO, "arg2": TWO}, "no use for arg2"),
    ],
    ids=["missing", "shape", "type", "extra"],
)
def test_inputs_that_do_not_fit_are_named(fusor, module, tmp_path, arrays, cause):
    np.savez(tmp_path / "in.npz", **arrays)
    message = fusor("run", module, f"--inputs={tmp_path}/in.npz", status=2).stderr
    assert "in.npz" in message
    assert cause in message


@pytest.mark.parametrize("flags", [["--device=tpu"], ["--frobnicate"], ["--dnn=never"]])
def test_bad_usage_exits_with_2(fusor, module, flags):
    assert flags[0].split("=")[0] in fusor("run", module, *flags, status=2).stderr


@pytest.mark.parametrize(
    "command",
    [
        ["explain", "-o"],
        ["run", "--outputs"],
        ["bench", "--trace"],
        ["compile", "--emit=ptx", "-o"],
    ],
    ids=lambda command: command[0],
)
def test_an_output_does_not_replace_the_module(fusor, module, command):
    link = module.with_name("link")
    link.symlink_to(module)
    assert "would replace the module" in fusor(*command, link, module, status=2).stderr
    assert module.read_text() == SCALE


def test_the_version_prints(fusor):
    assert re.fullmatch(r"fusor \d+\.\d+\.\d+\n", fusor("--version").stdout)


@pytest.mark.parametrize("flags", [[], ["--emit=hlo"], ["--emit=proto"]], ids=str)
def test_compile_does_not_replace_its_module(fusor, module, flags):
    assert "replace the module" in fusor("compile", module, "-o", module, *flags, status=2).stderr
    assert module.read_text() == SCALE


def test_an_executable_may_be_compiled_onto_itself(fusor, module, run):
    executable = module.with_suffix(".fusor")
    fusor("compile", module, "-o", executable)
    fusor("compile", executable, "-o", executable)
    np.testing.assert_array_equal(run(executable, X, TWO)[0], 2 * X)


def test_outputs_and_dumps_do_not_replace_what_is_read(fusor, module, tmp_path):
    data = tmp_path / "data.npz"
    np.savez(data, X, TWO)
    result = fusor("run", module, "--inputs", data, "--outputs=./data.npz", cwd=tmp_path, status=2)
    assert "would replace an input" in result.stderr
    np.testing.assert_array_equal(np.load(data)["arr_0"], X)

    dump = module.rename(tmp_path / "000.input.hlo")
    assert "replace the module" in fusor("run", dump, "--dump-to", tmp_path, status=2).stderr
    assert dump.read_text() == SCALE


@pytest.mark.parametrize(
    "flag", ["run --inputs", "run --outputs", "run --dump-to", "compile -o", "bench --trace"]
)
def test_an_empty_path_is_refused(fusor, module, flag):
    assert "the path is empty" in fusor(*flag.split(), "", module, status=2).stderr


def test_a_tilde_is_the_home_folder(fusor, module, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    home.mkdir()
    fusor("run", module, "--cache-dir=~/cache", "--outputs=~/out.npz", cwd=tmp_path)
    assert {path.name for path in home.iterdir()} == {"cache", "out.npz"}


def test_an_npy_output_holds_the_one_result(fusor, module, tmp_path):
    np.savez(tmp_path / "in.npz", X, TWO)
    fusor("run", module, "--inputs=in.npz", "--outputs=out.npy", cwd=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), 2 * X)
    result = fusor("run", EXAMPLE, "--outputs", tmp_path / "three.npy", status=2)
    assert "a .npy holds one array" in result.stderr


@pytest.mark.parametrize("size", [3, 4096])
def test_random_inputs_have_both_signs_and_zeros(fusor, module, tmp_path, size):
    module.write_text(f"HloModule m\nENTRY e {{ ROOT x = f32[{size}] parameter(0) }}")
    fusor("run", module, "--check", "--outputs", tmp_path / "x.npy")
    assert set(np.sign(np.load(tmp_path / "x.npy"))) == {-1, 0, 1}
