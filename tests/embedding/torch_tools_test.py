"""Finding out from inside PyTorch what was compiled, and why."""

import subprocess
import sys
import warnings

import fusor
import fusor.torch
import pytest
import torch
from fusor.torch import FallbackWarning
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = nn.Sequential(nn.LayerNorm(4))

    def forward(self, x):
        y = self.block(x)
        return torch.linalg.eigvalsh(y @ y.T)


NORM_LINE, FALLBACK_LINE = (Model.forward.__code__.co_firstlineno + i for i in (1, 2))


def test_a_fallback_names_its_line_and_obeys_the_filters(device):
    def compile_and_run():
        torch.compiler.reset()
        torch.compile(Model().to(device), backend="fusor")(torch.ones(3, 4, device=device))

    for _ in range(2):
        with pytest.raises(FallbackWarning):
            compile_and_run()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FallbackWarning)
        compile_and_run()
    places = [(w.filename, w.lineno) for w in caught if w.category is FallbackWarning]
    assert places == [(__file__, FALLBACK_LINE)]


def test_explain_has_compiles_fallbacks_and_kernels_with_their_sources(device):
    warnings.simplefilter("ignore", FallbackWarning)
    explain = fusor.torch.explain(Model().to(device))
    for _ in range(2):
        report = explain(torch.ones(3, 4, device=device))
        assert report.compiles == [f"{__file__}:{NORM_LINE}: its first call"]
    (fallback,), (kernels,) = report.fallbacks, report.executables
    assert fallback.startswith(f"{__file__}:{FALLBACK_LINE}: aten._linalg_eigh")
    source = f"block.0/native_layer_norm at {__file__}:{NORM_LINE}"
    assert any(source in kernel.sources for kernel in kernels) and source in str(report)
    assert all(kernel.time_us > 0 and kernel.bound_us > 0 for kernel in kernels)


def test_each_pass_gets_a_page_and_no_other_index_is_replaced(device, tmp_path):
    def train(folder):
        fused = torch.compile(
            lambda x: x.sin().sum(), backend="fusor", options={"explain_dir": folder}
        )
        fused(torch.ones(3, device=device, requires_grad=True)).backward()

    train(tmp_path / "pages")
    assert (tmp_path / "pages/index.html").read_text().count('.fusor.html"') == 2
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(fusor.Error, match="is not Fusor's"):
        train(tmp_path)
    assert (tmp_path / "index.html").read_text() == "mine"


def test_the_profiler_shows_each_executable(device):
    fused, x = torch.compile(lambda x: x.sin(), backend="fusor"), torch.ones(3, device=device)
    fused(x)
    with torch.profiler.profile() as profile:
        fused(x)
    assert [event.name for event in profile.events()].count("fusor::executable") == 1


def test_the_emulator_is_mentioned_once():
    script = """if True:
        import torch
        for size in (2, 3):
            torch.compile(lambda x: -x, backend="fusor")(torch.ones(size))
    """
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stderr.count("emulates a GPU") == 1
