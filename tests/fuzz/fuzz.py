"""Builds a fuzzer under ASan and UBSan, seeds it from the project's modules, and runs it."""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy

ROOT = Path(__file__).resolve().parents[2]


def seed_text(corpus: Path) -> None:
    for path in [*ROOT.glob("tests/*/*.hlo"), *ROOT.glob("examples/*.hlo")]:
        (corpus / path.name).write_bytes(path.read_bytes())
    calls = re.findall(
        r"^(y = .*custom-call\((.*)\),\n.*)$", (ROOT / "docs/ops.md").read_text(), re.M
    )
    for i, (call, operands) in enumerate(calls):
        pairs = enumerate(re.findall(r"(\w+\[[\d,]*\]) (\w+)", operands))
        lines = [f"{name} = {shape} parameter({n})" for n, (shape, name) in pairs]
        text = "\n".join(["HloModule op", "ENTRY main {", *lines, call, "}"])
        (corpus / f"op{i}.hlo").write_text(text)


def seed_proto(corpus: Path) -> None:
    seed_text(corpus)
    for path in corpus.glob("*.hlo"):
        command: list[str | Path] = [
            ROOT / "bazel-bin/tools/fusor",
            "compile",
            path,
            "--emit=proto",
            "-o",
        ]
        subprocess.run([*command, path.with_suffix(".pb")], check=True)
        path.unlink()


def seed_array(corpus: Path) -> None:
    x = numpy.arange(6).reshape(2, 3)
    for i, array in enumerate([x.astype("f4"), x.T.astype(">i2"), x > 2, x[:0], x[0, 0]]):
        numpy.save(corpus / f"{i}.npy", array)
        (numpy.savez_compressed if i % 2 else numpy.savez)(corpus / f"{i}.npz", array, arg1=x)


def main() -> int:
    seeders = {"text": seed_text, "proto": seed_proto, "array": seed_array}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reader", choices=seeders)
    parser.add_argument("corpus", type=Path, help="a folder for its inputs, and for what it finds")
    parser.add_argument("--minutes", type=float, default=15)
    options = parser.parse_args()
    target = f"tests/fuzz:{options.reader}_fuzzer"
    subprocess.run([ROOT / "dev", "build", "--config=asan", f"//{target}"], check=True)
    options.corpus.mkdir(parents=True, exist_ok=True)
    seeders[options.reader](options.corpus)
    limits = [f"-max_total_time={60 * options.minutes:.0f}", "-timeout=10", "-max_len=8192"]
    fuzzer = ROOT / "bazel-bin" / target.replace(":", "/")
    findings = f"-artifact_prefix={options.corpus}{os.sep}"
    return subprocess.call([fuzzer, options.corpus, findings, *limits])


if __name__ == "__main__":
    sys.exit(main())
