"""Runs the examples that the manual shows."""

import re
from pathlib import Path

import pytest

CALL = re.compile(r'^y = .*? custom-call\((.*)\),\n +custom_call_target="fusor\.(\w+)".*$', re.M)
EXAMPLES = {match[2]: match for match in CALL.finditer(Path("docs/ops.md").read_text())}


def write_module(path: Path, operands: str, call: str) -> Path:
    parameters = [
        f"{name} = {shape} parameter({number})"
        for number, (shape, name) in enumerate(re.findall(r"(\w+\[[\d,]*\]) (\w+)", operands))
    ]
    path.write_text("\n".join(["HloModule example", "ENTRY main {", *parameters, call, "}"]))
    return path


@pytest.mark.parametrize("op", EXAMPLES)
def test_an_ops_example_runs_and_compiles_for_cudnn(fusor, tmp_path, op):
    module = write_module(tmp_path / "op.hlo", EXAMPLES[op][1], EXAMPLES[op][0])
    assert "matches the reference" in fusor("run", module, "--device=host", "--check").stdout
    assert "for sm_90" in fusor("compile", module, "--dnn=cudnn").stdout


def test_every_op_has_an_example(fusor, tmp_path):
    call = 'y = f32[] custom-call(), custom_call_target="fusor.unknown"'
    error = fusor("compile", write_module(tmp_path / "op.hlo", "", call), status=2).stderr
    assert set(error.partition(", only ")[2].strip().split(", ")) == set(EXAMPLES)


def shown_commands():
    pages = [Path("README.md"), *sorted(Path("docs").glob("*.md"))]
    blocks = [
        block for page in pages for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)
    ]
    lines = [
        line.replace("./dev run", "fusor run") for block in blocks for line in block.splitlines()
    ]
    return [line for line in lines if line.startswith("fusor ") and " examples/" in line]


@pytest.mark.parametrize("command", shown_commands())
def test_a_command_that_the_manual_shows_works(fusor, tmp_path, command):
    (tmp_path / "examples").symlink_to(Path("examples").absolute())
    result = fusor(*command.split()[1:], cwd=tmp_path)
    assert result.stdout or len(list(tmp_path.iterdir())) > 1


def test_links_between_pages_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {""} | {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    for page in [Path("README.md"), *Path("docs").glob("*.md")]:
        for name, anchor in re.findall(r"\]\(([\w/-]*\.md|(?=#))#?([\w-]*)\)", page.read_text()):
            assert anchor in anchors(page.parent / name if name else page), (page, name, anchor)
