"""Whole networks against eager PyTorch, with no fallback."""

import copy

import pytest
import timm
import torch
import torchvision
from torch import nn
from torch.testing import assert_close

# As in docs/numerics.md.
F32_TOLERANCE = 2e-5


def pixel_shuffle_net():
    return nn.Sequential(
        nn.Conv2d(3, 64, 5, padding=2),
        nn.Tanh(),
        nn.Conv2d(64, 32, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(32, 27, 3, padding=1),
        nn.PixelShuffle(3),
    )


NETWORKS = {
    "densenet121": torchvision.models.densenet121,
    "mobilenet_v2": torchvision.models.mobilenet_v2,
    "pixel_shuffle": pixel_shuffle_net,
    "resnet50": torchvision.models.resnet50,
}


def step(model, forward, x):
    """The output, the gradients and the buffers, each as one vector."""
    y = forward(x)
    y.sin().mean().backward()
    groups = [y.detach()], [p.grad for p in model.parameters()], [y.new_ones(1), *model.buffers()]
    return [torch.cat([t.flatten().double() for t in group]) for group in groups]


@pytest.mark.parametrize("name", NETWORKS)
def test_a_training_step_is_as_close_to_f64_as_pytorchs(device, name):
    if device == "cpu" and name != "pixel_shuffle":
        pytest.skip("needs a GPU to finish in time")
    eager = NETWORKS[name]().to(device)
    for module in eager.modules():
        module.train(not isinstance(module, nn.Dropout))
    exact, model = copy.deepcopy(eager).double(), copy.deepcopy(eager)
    x = torch.randn((8, 3, 96, 96) if device == "cuda" else (2, 3, 16, 16), device=device)
    ours = step(model, torch.compile(model, backend="fusor", options={"autotune": 0}), x)
    for got, theirs, want in zip(
        ours, step(eager, eager, x), step(exact, exact, x.double()), strict=True
    ):
        errors = [float((each - want).norm() / want.norm()) for each in (got, theirs)]
        print(name, errors)
        assert errors[0] <= max(3 * errors[1], F32_TOLERANCE)


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_a_pretrained_resnet_gives_pytorchs_logits(device):
    model = timm.create_model("resnet50.a1_in1k", pretrained=True).eval()
    x = nn.functional.interpolate(torch.randn(1, 3, 14, 14), size=224, mode="bicubic")
    with torch.no_grad():
        assert_close(torch.compile(model, backend="fusor")(x), model(x), rtol=1e-4, atol=1e-4)
