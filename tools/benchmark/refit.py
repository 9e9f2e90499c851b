"""Fits the cost model's weights to measured plans, and prints their lines for fitted.h.

Each argument is a file with what `fusor bench --verbose` printed, or the same compressed with gzip.
The fit makes estimates close to measurements, and most of all it keeps the order among the plans of
one kernel. Regret is how much slower the best estimate's plan is than the fastest.
"""

import argparse
import gzip
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy
from scipy.optimize import least_squares

FITTED = Path(__file__).parents[2] / "compiler/backends/fitted.h"
LINE = re.compile(r"(\S+): +([\d.]+) us, estimated +[\d.]+: (\S+) .*\[(.*)\]")
LAUNCH_US, OVERLAP_NORM = 2.0, 4
# How much more an error counts if it sets a plan apart from the others of its kernel.
ORDER_WEIGHT = 2


class Measurements(NamedTuple):
    kernels: Any  # Equal for the plans of one kernel.
    times: Any
    terms: Any


def parse(paths: list[Path]) -> Iterator[tuple[str, int, float, list[float]]]:
    texts = (
        gzip.decompress(p.read_bytes()) if p.suffix == ".gz" else p.read_bytes() for p in paths
    )
    matches = filter(None, map(LINE.match, b"\n".join(texts).decode().splitlines()))
    for kernel, (_, plans) in enumerate(itertools.groupby(matches, lambda match: match[1])):
        for plan in plans:
            terms = [float(term.partition("=")[2]) for term in plan[4].split()]
            yield plan[3].rpartition("-")[2], kernel, float(plan[2]), terms


def estimates(measured: Measurements, weights: Any) -> Any:
    parts = measured.terms * weights
    return LAUNCH_US + parts[:, 0] + numpy.linalg.norm(parts[:, 1:], OVERLAP_NORM, axis=1)


def fit(measured: Measurements, start: Any) -> Any:
    def residuals(logarithms: Any) -> Any:
        errors = numpy.log(estimates(measured, numpy.exp(logarithms)) / measured.times)
        _, kernel, counts = numpy.unique(measured.kernels, return_inverse=True, return_counts=True)
        shared = (numpy.bincount(kernel, errors) / counts)[kernel]
        return numpy.concatenate([errors, ORDER_WEIGHT * (errors - shared)])

    return numpy.exp(least_squares(residuals, numpy.log(start), loss="soft_l1", f_scale=0.1).x)


def quality(measured: Measurements, weights: Any) -> str:
    guesses, regrets = estimates(measured, weights), []
    for kernel in numpy.unique(measured.kernels):
        own = measured.kernels == kernel
        regrets.append(measured.times[own][guesses[own].argmin()] / measured.times[own].min() - 1)
    error = numpy.abs(guesses / measured.times - 1).mean()
    return f"mean error {error:.1%}, mean regret {numpy.mean(regrets):.1%}"


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("logs", nargs="+", type=Path)
    rows = list(parse(parser.parse_args().logs))
    for kind in ("loop", "reduction"):
        name, own = f"k{kind.title()}Weights", [row[1:] for row in rows if row[0] == kind]
        if not own:
            parser.error(f"the logs have no timed plan of a {kind}")
        measured = Measurements(*map(numpy.array, zip(*own, strict=True)))
        present = re.findall(name + r" = \{(.*)\}", FITTED.read_text())[0]
        before = numpy.array(present.split(","), float)
        after = fit(measured, before)
        print(f"// {len(own)} plans. Before: {quality(measured, before)}.")
        print(f"// After: {quality(measured, after)}.")
        print(f"inline constexpr TimeTerms {name} = {{{', '.join(f'{w:.2f}' for w in after)}}};")


if __name__ == "__main__":
    main()
