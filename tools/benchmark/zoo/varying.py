"""Times programs whose sizes keep changing, through torch.compile with Fusor and with Inductor.

texts     trains a six-layer BERT on batches of 100 lengths, as padding to the longest text gives
images    trains ResNet-18 on images of 50 sizes
generate  takes 200 greedy tokens from an f32 GPT-2, whose cache grows by one each time

first_pass_s  one pass over the sizes, with all compiling
step_ms       the mean step, or token, of a later pass
used_mb       all that the process holds on the GPU at the end, with its context and its code
reserved_mb   what PyTorch has reserved of that
check         the last loss, or how many tokens are eager's
"""

import argparse
import random
from collections.abc import Callable
from typing import Any

from gpu_memory import used_bytes
from turns import Turn, race

# Runs one pass, and gives its check. With how many steps that has.
Workload = tuple[Callable[[], float], int]


def training(module: Any, batches: list[Any], peer: str) -> Workload:
    import torch

    compiled = torch.compile(module.cuda().train(), backend=peer)
    optimizer = torch.optim.AdamW(module.parameters(), 1e-5, fused=True)

    def step(batch: Any) -> float:
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            loss = compiled(**batch)
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return lambda: [step(batch) for batch in batches][-1], len(batches)


def texts(peer: str) -> Workload:
    from public_models import huggingface, tokens

    lengths = random.Random(0).sample(range(100, 513), 100)
    batches = [tokens(n, padded=True)("cuda", 32) for n in lengths]
    return training(huggingface("bert", "MaskedLM", num_hidden_layers=6)(), batches, peer)


def images(peer: str) -> Workload:
    import public_models

    sides = random.Random(0).sample([(h, w) for h in range(160, 321) for w in range(160, 321)], 50)
    batches = [public_models.images(*pair)("cuda", 32) for pair in sides]
    return training(public_models.timm("resnet18")(), batches, peer)


def generate(peer: str) -> Workload:
    import torch
    import transformers

    config = transformers.GPT2Config(initializer_range=0.1)  # Else one token repeats.
    model = transformers.GPT2LMHeadModel(config).cuda().eval()
    prompt = torch.randint(1000, (1, 16), device="cuda")

    def tokens() -> Any:
        return model.generate(prompt, min_new_tokens=200, max_new_tokens=200, do_sample=False)

    eagers = tokens()
    model.forward = torch.compile(model.forward, backend=peer)
    return lambda: int((tokens() == eagers)[0, 16:].sum()), 200


WORKLOADS = {each.__name__: each for each in (texts, images, generate)}


def measure(name: str, peer: str, turn: Turn) -> list[Any]:
    import torch

    torch.manual_seed(0)
    run, steps = WORKLOADS[name](peer)
    turn.hold(True)
    seconds = []
    for _ in range(3):
        start = turn.clock()
        check = run()
        seconds.append(turn.clock() - start)
    step_ms = 1e3 * seconds[-1] / steps
    memory = used_bytes() >> 20, torch.cuda.memory_reserved() >> 20
    return [f"{seconds[0]:.1f}", f"{step_ms:.2f}", *memory, f"{check:g}"]


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("names", nargs="*", help="only these workloads")
    parser.add_argument("--peers", default="inductor,fusor")
    options = parser.parse_args()
    columns = "first_pass_s step_ms used_mb reserved_mb check"
    race(measure, columns, options.names or WORKLOADS, options.peers, jobs=6)


if __name__ == "__main__":
    main()
