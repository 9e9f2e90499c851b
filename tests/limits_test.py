"""Modules at and past the limits. Each runs with 2 GB of memory and a deadline."""

import os
import resource

import pytest

pytestmark = pytest.mark.skipif(
    "FUSOR_SANITIZER" in os.environ, reason="a sanitizer reserves terabytes of addresses"
)
ADD = "add {\n a = f32[] parameter(0)\n b = f32[] parameter(1)\n c = f32[] add(a, b)\n}\n"


@pytest.fixture
def capped(fusor, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (2_000_000_000,) * 2)

    def run(command, module, *flags, status=0, seconds=5):
        if isinstance(module, str | bytes):
            contents, module = module, tmp_path / "module"
            module.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        result = fusor(command, module, *flags, status=status, preexec_fn=limit, timeout=seconds)
        return result.stderr if status else result.stdout

    return run


def entry(*lines, callees=""):
    return "\n".join(["HloModule m", callees, "ENTRY main {", *lines, "}"])


def chain(count, first, step):
    return entry(f"x0 = {first}", *(f"x{i + 1} = " + step(i) for i in range(count)), callees=ADD)


def nested_calls(depth, calls):
    callees = "f0 {\n x0 = f32[] parameter(0)\n}\n"
    for level in range(depth):
        body = "".join(f" x{i + 1} = f32[] call(x{i}), to_apply=f{level}\n" for i in range(calls))
        callees += f"f{level + 1} {{\n x0 = f32[] parameter(0)\n{body}}}\n"
    return "HloModule m\n" + callees


def field(number, value):
    """In protobuf's wire format, from bytes or a number."""

    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


F32 = field(2, 11)


def instruction(number, opcode, *operands, shape=F32, callee=None):
    fields = [(1, b"x%d" % number), (2, opcode), (3, shape), (35, number)]
    fields += [(36, operand) for operand in operands] + [(38, callee)] * bool(callee)
    return field(2, b"".join(field(*each) for each in fields))


def proto(*instructions, root=1):
    computation = field(1, b"main") + b"".join(instructions) + field(5, 1) + field(6, root)
    return field(1, b"m") + field(3, computation) + field(6, 1)


def nested_shape(depth):
    return field(2, 13) + field(4, nested_shape(depth - 1)) if depth else F32


REFUSED = {
    "instructions in text": (
        lambda: chain(1 << 21, "f32[] parameter(0)", lambda i: f"f32[] negate(x{i})"),
        "instructions, which is over the limit of 2^21",
    ),
    "instructions in a proto": (
        lambda: field(1, proto(field(2, b"") * 20_000_000)),
        "20000000 instructions, which is over the limit of 2^21",
    ),
    "instructions through calls": (lambda: nested_calls(40, 2), "over 2^21 instructions"),
    "nested calls": (lambda: nested_calls(5000, 1), "f257: calls nest over 256 deep"),
    "nested tuples in text": (
        lambda: entry("x = " + "(" * 100_000 + "f32[]" + ")" * 100_000 + " parameter(0)"),
        "tuples nest over 32 deep",
    ),
    "nested tuples in a proto": (
        lambda: proto(instruction(1, b"parameter", shape=nested_shape(33))),
        "instruction x1: tuples nest over 32 deep",
    ),
    "nested braces": (
        lambda: entry("x = f32[1] constant(" + "{" * 1_000_000 + ")"),
        "expected a value",
    ),
    "rank": (lambda: entry(f"x = f32{[1] * 33} parameter(0)"), "rank 33 is over the limit, 32"),
    "elements": (lambda: entry(f"x = f32{[1 << 32] * 2} parameter(0)"), "limit of 2^44 elements"),
    "a dimension": (lambda: entry(f"x = f32[{1 << 63}] parameter(0)"), "expected a 64-bit integer"),
    "padding": (
        lambda: entry(
            "x = f32[3] parameter(0)",
            "z = f32[] constant(0)",
            f"y = f32[1] pad(x, z), padding=0_0_{(1 << 63) - 1}",
        ),
        "instruction y",
    ),
    "all arrays": (
        lambda: chain(
            70_000, f"f64[{1 << 44}] parameter(0)", lambda i: f"f64[{1 << 44}] sine(x{i})"
        ),
        "its arrays add up to over 2^56 bytes",
    ),
    "a constant with no data": (lambda: entry(f"x = f32[{1 << 40}] constant({{1}})"), "got 1"),
    "a cycle in text": (
        lambda: entry("a = f32[] negate(b)", "b = f32[] negate(a)"),
        "operand b is not defined before this use",
    ),
    "a cycle in a proto": (
        lambda: proto(instruction(1, b"negate", 2), instruction(2, b"negate", 1)),
        "instruction x1: no earlier instruction has id 2",
    ),
    "recursion": (
        lambda: proto(instruction(1, b"call", callee=1)),
        "no earlier computation has id 1",
    ),
    "a dangling root": (lambda: proto(instruction(1, b"parameter"), root=9), "main has no root"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_is_past_a_limit_is_refused(capped, case):
    make, cause = REFUSED[case]
    assert cause in capped("run", make(), status=2)


def test_a_file_past_the_limit_is_not_read(capped, tmp_path):
    with open(tmp_path / "huge.pb", "wb") as file:
        file.truncate(1 << 31)
    assert "huge.pb: it is over the limit of 2147483647 bytes" in capped(
        "run", tmp_path / "huge.pb", status=2
    )


@pytest.mark.parametrize("device", ["host", "reference"])
@pytest.mark.parametrize(
    "step",
    [
        lambda i: f"f32[2,3] maximum(x{i}, x0)",
        lambda i: f"f32[{'2,3' if i % 2 else '3,2'}] transpose(x{i}), dimensions={{1,0}}",
        lambda i: f"f32[2,3] reverse(x{i}), dimensions={{1}}",
        lambda i: (
            f"f32[2,3] get-tuple-element(x{i}), index=0" if i % 2 else f"(f32[2,3]) tuple(x{i})"
        ),
    ],
    ids=["arithmetic", "transposes", "reverses", "tuples"],
)
def test_a_deep_graph_runs(capped, step, device):
    """Each chain gives back its argument."""
    want = capped("run", chain(0, "f32[2,3] parameter(0)", step))
    deep = chain(50_000, "f32[2,3] parameter(0)", step)
    assert capped("run", deep, f"--device={device}", seconds=120) == want


@pytest.mark.parametrize(
    "lines",
    [
        ["y = f32[65536,65536] broadcast(one), dimensions={}", "z = f32[65536,65536] add(y, y)"],
        [
            "y = f32[4294967296] iota(), iota_dimension=0",
            "z = f32[] reduce(y, one), dimensions={0}, to_apply=add",
        ],
        ["y = f32[2] constant({1, 2})", "z = f32[4000000002] pad(y, one), padding=0_0_4000000000"],
        ["y0 = f32[2] constant({1, 2})"]
        + [
            f"y{i + 1} = f32[{4 << i}] concatenate(y{i}, y{i}), dimensions={{0}}" for i in range(30)
        ],
        [
            "y = f64[2] constant({1, 2})",
            "two = f64[] constant(2)",
            "y0 = f64[65536] pad(y, two), padding=0_65534",
        ]
        + [f"y{i + 1} = f64[65536] negate(y{i})" for i in range(5000)],
    ],
    ids=["broadcast", "iota", "pad", "doubling", "chain"],
)
def test_compiling_makes_no_huge_constant(capped, tmp_path, lines):
    module = entry("one = f32[] constant(1)", *lines, callees=ADD)
    capped("compile", module, "--arch=sm_90", "-o", tmp_path / "m.fusor", seconds=120)
    assert (tmp_path / "m.fusor").stat().st_size < 4 << 20


@pytest.mark.parametrize("device", ["host", "reference"])
@pytest.mark.parametrize("line", ["parameter(0)", "iota(), iota_dimension=0"])
def test_running_out_of_memory_says_what_was_needed(capped, line, device):
    message = capped("run", entry(f"x = f32[1000000000] {line}"), f"--device={device}", status=1)
    assert "out of host memory: 4000000000 more bytes are needed" in message
