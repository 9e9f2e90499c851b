"""What `fusor explain` puts in its page."""

import json
from html.parser import HTMLParser
from pathlib import Path

import pytest

HOSTILE = "</script><img src=x onerror=alert(1)><!-- /*DATA*/"
LAYERS = f"""HloModule layers
add {{
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  c = f32[] add(a, b)
}}
ENTRY main {{
  x = f32[512,256] parameter(0)
  w = f32[256,256] parameter(1)
  v = f32[256] parameter(2)
  zero = f32[] constant(0)
  bent = f32[512,256] tanh(x), metadata={{op_name="{HOSTILE}\\377"}}
  product = f32[512,256] dot(bent, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}},
      operand_precision={{highest,highest}}
  rows = f32[512] dot(product, v), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
  spread = f32[512,256] broadcast(rows), dimensions={{0}}
  centered = f32[512,256] subtract(product, spread)
  columns = f32[256] reduce(centered, zero), dimensions={{0}}, to_apply=add
  tiled = f32[512,256] broadcast(columns), dimensions={{1}}
  ROOT twice = f32[512,256] subtract(centered, tiled)
}}"""


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.data = [], None
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        if self.tags and self.tags[-1][1].get("id") == "data" and self.data is None:
            self.data = json.loads(text)


@pytest.fixture
def explain(fusor, tmp_path):
    def page_of(text, *flags):
        (tmp_path / "m.hlo").write_text(text)
        fusor("explain", tmp_path / "m.hlo", "-o", tmp_path / "m.html", *flags)
        return Page((tmp_path / "m.html").read_text())

    return page_of


def steps_of(page):
    return [
        node["step"] for graph in page.data["after"] for node in graph["nodes"] if "step" in node
    ]


def test_a_kernel_has_its_plan_bytes_reasons_and_ptx(explain):
    page = explain(Path("examples/batch_norm_relu.hlo").read_text(), "--arch=sm_80")
    (step,) = steps_of(page)
    assert "column-reduction" in step["work"]
    assert step["read"] == step["written"] == 4 * (8 * 28 * 28 * 64 + 2 * 64)
    assert any(
        reason.startswith("merged ") and "us together" in reason for reason in step["reasons"]
    )
    assert ".target sm_80" in page.data["ptx"][step["kernel"]]
    opcodes = [
        {node["opcode"] for node in page.data[stage][0]["nodes"]}
        for stage in ("input", "before", "after")
    ]
    assert [
        "batch-norm-training" in opcodes[0],
        "moments" in opcodes[1],
        "fusion" in opcodes[2],
    ] == [True] * 3
    assert "faster than cuDNN" in page.data["routes"][0]["decision"]


def test_routes_refusals_and_memory_are_explained(explain):
    page = explain(LAYERS)
    routes = {route["name"]: route["decision"] for route in page.data["routes"]}
    assert routes["product"].startswith("cuBLASLt") and "a vector" in routes["rows"]
    reasons = [reason for step in steps_of(page) for reason in step["reasons"]]
    assert reasons[0].endswith(": a library call or control flow reads it")
    assert any(reason.startswith("not merged with ") for reason in reasons)
    places = [place for step in page.data["schedule"] for place in step["writes"]]
    assert max(map(sum, places)) <= page.data["arenaBytes"] and [0, 4 * 512 * 256] in places


def test_the_page_needs_nothing_and_names_stay_text(explain):
    page = explain(LAYERS)
    assert [tag for tag, _ in page.tags].count("script") == 2
    assert not [attributes for _, attributes in page.tags if {"src", "href"} & set(attributes)]
    assert HOSTILE + r"\xff" in steps_of(page)[0]["sources"]


def test_the_steps_of_a_loop_are_there(explain):
    page = explain("""HloModule loop
body {
  x = f32[] parameter(0)
  y = f32[] exponential(x)
}
condition {
  x = f32[] parameter(0)
  y = pred[] is-finite(x)
}
ENTRY main {
  x = f32[] parameter(0)
  y = f32[] while(x), body=body, condition=condition
}""")
    assert [graph["name"] for graph in page.data["after"]] == ["main", "body", "condition"]
    assert [step["work"].split()[0] for step in steps_of(page)] == ["while", "kernel", "kernel"]
