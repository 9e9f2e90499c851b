"""The package by itself: arrays, the builder, errors and threads."""

import pickle
import re
from pathlib import Path

import fusor
import jax
import ml_dtypes
import numpy
import pytest
import torch
from numpy.testing import assert_array_equal

AXPY = """HloModule axpy
ENTRY main {
  a = f32[] parameter(0)
  x = f32[2,3] parameter(1)
  as = f32[2,3] broadcast(a), dimensions={}
  ROOT y = f32[2,3] multiply(as, x)
}"""
X = numpy.arange(6, dtype="float32").reshape(2, 3)


def compile_on(device, module, **options):
    return fusor.compile(module, {"cpu": "host"}.get(device, device), **options)


class OnlyDlpack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_numpy_arrays_in_any_layout(device):
    axpy = compile_on(device, AXPY)
    assert axpy.arguments == (("f32", ()), ("f32", (2, 3)))
    misaligned = numpy.zeros(7, "float32")[1:].reshape(2, 3)
    misaligned[:] = X
    for x in (X, numpy.asfortranarray(X), X.astype(">f4"), misaligned, OnlyDlpack(X.T.copy().T)):
        assert_array_equal(axpy(2, x), 2 * X)


def test_tensors_come_back_as_tensors(device):
    axpy, x = compile_on(device, AXPY), torch.from_numpy(X).to(device)
    two = torch.tensor(2.0, device=device)
    for given in (x, x.t().contiguous().t(), x.clone().requires_grad_(), torch._neg_view(-x)):
        torch.testing.assert_close(axpy(two, given), 2 * x)
    torch.testing.assert_close(axpy(2.0, x), 2 * x)
    out = torch.empty_like(x)
    axpy(OnlyDlpack(two), OnlyDlpack(x), out=OnlyDlpack(out))
    torch.testing.assert_close(out, 2 * x)


def test_jax_arrays_come_back_as_jax_arrays(device):
    import jax

    x = jax.device_put(X, jax.devices(device)[0])
    y = compile_on(device, AXPY)(3, x)
    assert isinstance(y, jax.Array) and y.device == x.device
    assert_array_equal(y, 3 * X)


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_a_call_waits_for_its_stream_and_the_stream_for_it(device):
    axpy, x = fusor.compile(AXPY), torch.zeros(2, 3, device=device)
    two = torch.tensor(2.0, device=device)
    x.add_(0)  # PyTorch waits for the device as it first loads a kernel.
    with torch.cuda.stream(side := torch.cuda.Stream()):
        side.wait_stream(torch.cuda.default_stream())
        torch.cuda._sleep(2_000_000_000)
        y = axpy(two, x.add_(1)) + 1
        assert not side.query()
        assert y.tolist() == [[3] * 3] * 2


@pytest.mark.parametrize(
    "arguments, out, error, message",
    [
        ((2,), None, TypeError, "takes 2 argument"),
        ((2, X.astype("f8")), None, ValueError, r"argument 1 must be f32\[2,3\]; got f64\[2,3\]"),
        ((2, torch.ones(3, 2)), None, ValueError, r"argument 1 must be f32\[2,3\]; got f32\[3,2\]"),
        ((2, X.tolist()), None, TypeError, "DLPack tensor or a number; got list"),
        ((2, X), numpy.float32(0), ValueError, "result 0 must be writable"),
        ((2, X), X, ValueError, "result 0 overlaps argument 1"),
        ((2, X), numpy.empty((3, 2), "f4").T, ValueError, "result 0 must be writable, row-major"),
    ],
)
def test_a_bad_call_says_why(arguments, out, error, message):
    with pytest.raises(error, match=message):
        fusor.compile(AXPY)(*arguments, out=out)


@pytest.mark.parametrize(
    "module, options, code, message",
    [
        (AXPY.replace("(as, x)", "(as, z)"), {}, "bad_input", "operand z is not defined"),
        (AXPY.replace("multiply", "rng"), {}, "unsupported", "opcode rng"),
        (b"", {}, "bad_input", "empty"),
        (AXPY, {"dnn": "fast"}, "bad_input", "dnn must be auto, cudnn or generated"),
        (AXPY, {"device": "tpu"}, "bad_input", "a device is auto"),
        (AXPY, {"device": "cuda:99"}, "unavailable", "cuda:99"),
    ],
)
def test_a_bad_compile_says_why(module, options, code, message):
    with pytest.raises(fusor.Error, match=message) as caught:
        fusor.compile(module, **options)
    assert caught.value.code == code


def test_an_executable_is_stored_and_loaded(device, tmp_path, python):
    axpy = compile_on(device, AXPY)
    (tmp_path / "axpy.fusor").write_bytes(axpy.serialize())
    for again in (
        fusor.load(tmp_path / "axpy.fusor", axpy.device),
        pickle.loads(pickle.dumps(axpy)),
    ):
        assert_array_equal(again(2, X), 2 * X)
    assert "matches" in python("-m", "fusor", "run", tmp_path / "axpy.fusor", "--check")
    assert fusor.load("tests/stored/format_0001.fusor", axpy.device).results


def test_the_builder_mixes_named_ops_and_hlo(device):
    b = fusor.Builder()
    x = b.parameter("bf16", [1, 4, 4, 2])
    with pytest.raises(fusor.Error, match="pool: .*window"):
        b.op("pool", x, mode="max")
    with pytest.raises(fusor.Error, match="reduce: it needs the attribute dimensions"):
        b.hlo("reduce", x, x, to_apply="add")
    with pytest.raises(TypeError, match="of this builder"):
        fusor.Builder().hlo("negate", x)
    with pytest.raises(ValueError, match="0.5 is no value of s32"):
        fusor.Builder().parameter("s32", [2]) * 0.5
    pooled = 1 - b.op("pool", x, mode="max", window=2) * 2
    zero = b.constant(ml_dtypes.bfloat16(0))
    total = b.hlo("reduce", pooled, zero, dimensions=[0, 1, 2], to_apply="add")

    given = numpy.arange(32).reshape(1, 4, 4, 2).astype(ml_dtypes.bfloat16)
    got, sums = compile_on(device, b.build(pooled, total))(given)
    assert_array_equal(got, 1 - 2 * given[:, 1::2, 1::2].astype("f4"))
    assert_array_equal(sums, got.astype("f4").sum((0, 1, 2)))


@pytest.mark.parametrize("type", ["s32", "f32"])
def test_a_dot_has_its_operands_type(device, type):
    b = fusor.Builder()
    x = b.parameter(type, [2, 2])
    square = b.hlo("dot", x, x, lhs_contracting_dims=[1], rhs_contracting_dims=[0])
    assert square.shape == x.shape
    given = numpy.array([[1, 2], [3, 4]], x.shape.dtype)
    assert_array_equal(compile_on(device, b.build(square))(given), [[7, 10], [15, 22]])


@pytest.mark.parametrize("dims", [(), (0, 3), (2, 0), (2, 1, 3)])
def test_a_new_tensor_is_like_pytorchs(device, dims):
    b = fusor.Builder()
    x = torch.randn(dims, device=device)
    got = compile_on(device, b.build(-b.parameter("f32", dims)))(x)
    assert got.equal(-x) and (got.stride(), got.device) == (x.stride(), x.device)


def test_a_result_may_overwrite_its_donor(device):
    b = fusor.Builder()
    x = b.parameter("f32", [2, 3])
    reverse = compile_on(device, b.build(b.hlo("reverse", x, dimensions=[1]), donors={0: x}))
    tensor = torch.tensor(X, device=device)
    reverse(tensor, out=tensor)
    assert_array_equal(tensor.cpu(), X[:, ::-1])


def test_the_example_runs(python):
    assert python("examples/numpy_graph.py").endswith("(8, 16, 16, 16) 3.0\n")


def test_the_guides_snippets_run():
    snippets = re.findall(r"```python\n(.*?)```", Path("docs/python.md").read_text(), re.S)
    names = {"fusor": fusor, "numpy": numpy}
    exec("\n".join(snippets), names)
    assert names["again"].results == names["executable"].results


def test_the_builder_refuses_an_unknown_attribute():
    b = fusor.Builder()
    with pytest.raises(fusor.Error, match="no attribute smallest"):
        b.hlo("topk", b.parameter("f32", [4]), k=1, smallest=True)


def test_out_tells_autograd_of_the_write(device):
    axpy, x = compile_on(device, AXPY), torch.tensor(X, device=device)
    weight, saved = torch.ones_like(x, requires_grad=True), torch.ones_like(x)
    loss = (weight * saved).sum()
    axpy(2, x, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with pytest.raises(ValueError, match="result 0 requires a gradient"):
        axpy(2, x, out=weight)


def test_out_refuses_an_immutable_array():
    axpy, frozen = compile_on("cpu", AXPY), numpy.zeros((2, 3), "float32")
    frozen.flags.writeable = False
    for out in (OnlyDlpack(frozen), jax.device_put(frozen, jax.devices("cpu")[0])):
        with pytest.raises(ValueError, match="result 0 must be writable"):
            axpy(2, X, out=out)
        assert not numpy.from_dlpack(out).any()


def test_a_tensor_that_is_known_to_be_zero(device):
    zeros = torch._efficientzerotensor((2, 3), device=device)
    b = fusor.Builder()
    increment = compile_on(device, b.build(b.parameter("f32", [2, 3]) + 1))
    assert increment(zeros).tolist() == [[1, 1, 1]] * 2
