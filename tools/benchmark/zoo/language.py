"""Generates with a pretrained language model, and fine-tunes it, through torch.compile.

tokens_per_s  of 200 greedy tokens in f32, with a static cache
same_tokens   how many of them are eager's
losses        the mean of each 50 of 200 f32 steps with dropout on Python's manual, for 3 seeds
"""

import argparse
import functools
import warnings
from pydoc_data.topics import topics
from typing import Any

from turns import Turn, race


def generate(source: str, peer: str, turn: Turn) -> list[Any]:
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32).cuda()
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    prompt = tokenizer("The history of the city begins", return_tensors="pt").to("cuda")
    tokens = functools.partial(
        model.generate, **prompt, min_new_tokens=200, max_new_tokens=200, repetition_penalty=1.3
    )
    eagers = tokens()
    settings = transformers.CompileConfig(backend=peer, fullgraph=True)
    turn.hold(True)
    seconds = []
    for _ in range(4):
        start = turn.clock()
        got = tokens(
            cache_implementation="static", compile_config=settings, disable_compile=peer == "eager"
        )
        seconds.append(turn.clock() - start)
    return [f"{200 / min(seconds):.0f}", int((got == eagers)[0, -200:].sum()), ""]


def fine_tune(source: str, peer: str, turn: Turn) -> list[Any]:
    import torch
    import transformers

    text = transformers.AutoTokenizer.from_pretrained(source)("".join(topics.values())).input_ids
    windows = torch.tensor(text, device="cuda").unfold(0, 128, 1)
    config = transformers.AutoConfig.from_pretrained(source, use_cache=False)
    config.update({name: 0.1 for name in config.to_dict() if name.endswith(("dropout", "pdrop"))})
    # Pythia's scores are too large for 16 bits, and a fused attention in f32 would fall back.
    model = transformers.AutoModelForCausalLM.from_pretrained(
        source, config=config, dtype=torch.float32, attn_implementation="eager"
    )
    pretrained = {name: x.clone() for name, x in model.state_dict().items()}
    compiled = torch.compile(model.cuda().train(), backend=peer, disable=peer == "eager")
    curves = []
    for seed in range(3):
        torch.manual_seed(seed)
        model.load_state_dict(pretrained)
        optimizer, losses = torch.optim.AdamW(model.parameters(), 1e-4, fused=True), []
        turn.hold(True)
        for starts in torch.randint(len(windows), (200, 8), generator=torch.Generator()):
            optimizer.zero_grad()
            loss = compiled(input_ids=windows[starts], labels=windows[starts]).loss
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        curves.append(" ".join(f"{x:.3f}" for x in torch.stack(losses).view(4, 50).mean(1)))
    return ["", "", ", ".join(curves)]


def measure(source: str, name: str, peer: str, turn: Turn) -> list[Any]:
    from fusor.torch import FallbackWarning

    warnings.simplefilter("error", FallbackWarning)
    return (generate if name == "generate" else fine_tune)(source, peer, turn)


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("names", nargs="*", default=["generate", "fine_tune"])
    parser.add_argument("--model", default="EleutherAI/pythia-14m", help="a name or a folder")
    parser.add_argument("--peers", default="eager,inductor,fusor")
    options = parser.parse_args()
    run = functools.partial(measure, options.model)
    race(run, "tokens_per_s same_tokens losses", options.names, options.peers, jobs=6)


if __name__ == "__main__":
    main()
