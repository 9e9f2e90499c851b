"""PyTorch's engines for several devices, with two ranks on loopback."""

import copy
import warnings

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as collectives
import torch.nn.functional as F
from fusor.torch import FallbackWarning, convert_sync_batchnorm
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.testing import assert_close


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(16)
        self.q, self.k, self.v, self.out, self.up, self.down = (nn.Linear(16, 16) for _ in range(6))

    def forward(self, x):
        y = self.norm(x)
        q, k, v = (f(y).unflatten(2, (-1, 8)).transpose(1, 2) for f in (self.q, self.k, self.v))
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(x)))


def losses_of(model, batch):
    optimizer, losses = torch.optim.SGD(model.parameters(), 0.1, foreach=False), []
    for _ in range(3):
        optimizer.zero_grad()
        losses.append(model(batch).square().mean())
        losses[-1].backward()
        optimizer.step()
    return torch.stack(losses).detach()


def with_ddp(model, mesh):
    return torch.compile(nn.parallel.DistributedDataParallel(model), backend="fusor")


def with_fsdp2(model, mesh):
    for block in model:
        block.compile(backend="fusor")
        fully_shard(block, mesh=mesh)
    return fully_shard(model, mesh=mesh)


def with_tensor_parallelism(model, mesh):
    for block in model:
        plan = {name: ColwiseParallel() for name in ("q", "k", "v", "up")}
        parallelize_module(
            block, mesh, plan | {"out": RowwiseParallel(), "down": RowwiseParallel()}
        )
    return torch.compile(model, backend="fusor", fullgraph=True)


def names_in(profile, *wanted):
    events = sorted(profile.events(), key=lambda event: event.time_range.start)
    return [name for event in events for name in wanted if name in event.name]


def train(engine):
    torch.manual_seed(0)
    model, batch = nn.Sequential(Block(), Block()), torch.randn(4, 6, 16)
    want = losses_of(copy.deepcopy(model), batch)
    if engine is not with_tensor_parallelism:
        batch = batch.chunk(2)[dist.get_rank()]
    with torch.profiler.profile() as profile:
        got = losses_of(engine(model, init_device_mesh("cpu", (2,))), batch)
    dist.all_reduce(got)
    assert_close(got / 2, want)
    assert len(names_in(profile, "fusor::executable")) >= 6


def overlap():
    @torch.compile(backend="fusor", fullgraph=True)
    def program(x, y):
        total = collectives.all_reduce(x * 2, "sum", dist.group.WORLD)
        return total + 1, y.cos()

    x = torch.full((3,), dist.get_rank() + 1.0)
    assert_close(program(x, x), (torch.full((3,), 7.0), x.cos()))
    with torch.profiler.profile() as profile:
        program(x, x)
    start, run, wait = "_c10d_functional::all_reduce", "fusor::executable", "::wait_tensor"
    assert names_in(profile, start, run, wait) == [run, start, run, wait, run]


def synchronize_statistics(device):
    """The ranks have unequal shares of the batch, and one device between them."""
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False
    norms = nn.BatchNorm2d(4), nn.BatchNorm2d(4, momentum=None, affine=False)
    whole = nn.Sequential(nn.Conv2d(3, 4, 1, bias=False), norms[0], nn.Tanh(), norms[1]).to(device)
    model = convert_sync_batchnorm(copy.deepcopy(whole))
    x, weights = (torch.randn(5, depth, 6, 6, device=device) + 3 for depth in (3, 4))
    own = slice(3) if dist.get_rank() == 0 else slice(3, None)
    got, want = torch.compile(model, backend="fusor", fullgraph=True)(x[own]), whole(x)
    got.backward(weights[own])
    want.backward(weights)
    assert_close((got, model.state_dict()), (want[own], whole.state_dict()))
    for ours, theirs in zip(model.parameters(), whole.parameters(), strict=True):
        dist.all_reduce(ours.grad)
        assert_close(ours.grad, theirs.grad, atol=1e-4, rtol=1e-4)


def worker(rank, store, work, *arguments):
    warnings.simplefilter("error", FallbackWarning)
    dist.init_process_group("gloo", f"file://{store}", world_size=2, rank=rank)
    work(*arguments)
    dist.barrier()
    dist.destroy_process_group()


@pytest.fixture
def on_two_ranks(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    return lambda *work: torch.multiprocessing.spawn(worker, (tmp_path / "store", *work), nprocs=2)


@pytest.mark.parametrize("engine", [with_ddp, with_fsdp2, with_tensor_parallelism])
def test_a_transformer_has_the_losses_of_one_device(on_two_ranks, engine):
    on_two_ranks(train, engine)


def test_independent_work_runs_between_a_collective_and_its_wait(on_two_ranks):
    on_two_ranks(overlap)


def test_sync_batch_norm_has_the_statistics_of_the_whole_batch(on_two_ranks, device):
    on_two_ranks(synchronize_statistics, device)
