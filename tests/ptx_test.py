"""NVIDIA's assembler accepts every kernel, for the oldest target and for the tuned one."""

import re
import subprocess
from pathlib import Path

import pytest

MODULES = sorted([*Path("examples").glob("*.hlo"), *Path("tests/cases").glob("*.hlo")])
BATCH_NORM = """HloModule m
ENTRY main {{
  x = {0} parameter(0)
  s = {1} parameter(1)
  ROOT y = ({0}, {1}, {1}) batch-norm-training(x, s, s), epsilon=1e-5, feature_index={2}
}}"""


def assemble(fusor, module, arch, folder):
    ptx, cubin = folder / "kernels.ptx", folder / "kernels.cubin"
    fusor("compile", module, "--emit=ptx", f"--arch={arch}", "-o", ptx)
    target = "sm_90a" if "wgmma" in ptx.read_text() else arch
    subprocess.run(["external/toolchain/ptxas", f"-arch={target}", ptx, "-o", cubin], check=True)
    assert cubin.read_bytes().startswith(b"\x7fELF")
    return ptx.read_text()


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize("module", MODULES, ids=lambda path: path.stem)
def test_cases_assemble(fusor, module, arch, tmp_path):
    assert ".entry" in assemble(fusor, module, arch, tmp_path)


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize(
    "shapes",
    [
        ("bf16[128,14,14,256]", "f32[256]", 3),
        ("f16[128,56,56,256]", "f32[256]", 3),
        ("f32[64,256,56,56]", "f32[256]", 1),
    ],
    ids=lambda shapes: shapes[0],
)
def test_full_size_batch_norm_is_one_kernel_of_wide_accesses(fusor, shapes, arch, tmp_path):
    module = tmp_path / "m.hlo"
    module.write_text(BATCH_NORM.format(*shapes))
    ptx = assemble(fusor, module, arch, tmp_path)
    assert ptx.count(".entry") == 1
    assert ".nc.v4.u32" in ptx
    assert arch == "sm_90" or "cluster" not in ptx


@pytest.mark.parametrize(("arch", "product"), [("sm_80", "mma.sync"), ("sm_90", "wgmma.mma_async")])
def test_a_fused_product_uses_the_tensor_cores(fusor, arch, product, tmp_path):
    ptx = assemble(fusor, "tests/decisions/fusion_norm_goes_through_a_product.hlo", arch, tmp_path)
    assert product in ptx
    assert "cp.async" in ptx
    assert not re.search(r"st\.shared\S*\.b32\s.*%rd\d+;", ptx), "two floats are stored unrounded"


def test_one_header_serves_a_plain_kernel_and_a_later_product(fusor, tmp_path):
    module = tmp_path / "m.hlo"
    product = Path("tests/decisions/fusion_norm_goes_through_a_product.hlo").read_text()
    sorted_scale = "scale = bf16[64] sort(raw), dimensions={0}, to_apply=less"
    less = """less {
      a = bf16[] parameter(0)
      b = bf16[] parameter(1)
      ROOT is_less = pred[] compare(a, b), direction=LT
    }
    ENTRY"""
    module.write_text(
        product.replace("ENTRY", less).replace(
            "scale = bf16[64] parameter(2)", f"raw = bf16[64] parameter(2)\n{sorted_scale}"
        )
    )
    ptx = assemble(fusor, module, "sm_90", tmp_path)
    assert ptx.count(".entry") > 1
    assert re.findall(r"\.target (\w+)", ptx) == ["sm_90a"]
