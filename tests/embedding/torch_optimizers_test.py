"""Optimizers' steps, and the `_foreach` ops that they use."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close


def fuse(function):
    return torch.compile(function, backend="fusor")


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (torch.optim.AdamW, {"foreach": False}),
        (torch.optim.AdamW, {"foreach": True, "amsgrad": True}),
        (torch.optim.RMSprop, {"foreach": True, "momentum": 0.5, "centered": True}),
        (torch.optim.SGD, {"foreach": True, "momentum": 0.9, "weight_decay": 0.1}),
    ],
)
def test_a_step_with_clipping_is_eagers(device, kind, options):
    def run(wrap):
        torch.manual_seed(0)
        model = nn.Linear(4, 3).to(device)
        parameters = list(model.parameters())
        optimizer = kind(parameters, 0.1, **options)

        def step():
            nn.utils.clip_grad_norm_(parameters, 1.0, foreach=options["foreach"])
            optimizer.step()

        step = wrap(step)
        for _ in range(3):
            model(torch.randn(5, 4, device=device)).square().sum().backward()
            step()
        return model.state_dict()

    assert_close(run(fuse), run(lambda step: step))


def test_each_kind_of_foreach_op(device):
    def function(x, y):
        state = [each.clone() for each in x]
        torch._foreach_add_(state, y, alpha=2)
        torch._foreach_copy_(narrow := [each.half() for each in x], y)
        return (
            state,
            narrow,
            torch._foreach_addcdiv(x, y, y, [1.5, -2]),
            torch._foreach_addcmul(x, y, y, 3),
            torch._foreach_lerp(x, y, 0.25),
            torch._foreach_maximum(x, 0.5),
            torch._foreach_minimum(x, y),
            torch._foreach_mul(x, y[0][0]),
            torch._foreach_norm(x, float("inf")),
            torch._foreach_pow(0.9, y),
            torch._foreach_sub(x, [1, 2]),
        )

    x, y = ([torch.randn(dims, device=device) for dims in ((5,), (2, 3))] for _ in range(2))
    assert_close(fuse(function)(x, y), function(x, y))


def test_a_foreach_op_sees_its_own_earlier_writes(device):
    def update(a, b):
        torch._foreach_add_([a, a], 1)
        torch._foreach_mul_([a, b], [b, a])

    # Eager's CUDA kernels update all the tensors at once, so they are no oracle.
    got = [torch.full((2,), x, device=device) for x in (2.0, 5.0)]
    torch.compile(update, backend="fusor")(*got)
    assert [x.tolist() for x in got] == [[20, 20], [100, 100]]
