"""Turns what measure.py printed into the tables and the chart of docs/performance.md."""

import argparse
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import Any

PEERS = {"xla": "XLA", "inductor": "Inductor", "eager": "eager PyTorch"}
SPELLINGS = {
    "fusor": "mean(x²) − mean²",
    "two_pass": "mean((x − mean)²)",
    "opcode": "opcode",
    "cudnn": "opcode, `--dnn=cudnn`",
}

Row = dict[str, Any]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, rule, *rows])


def time(row: Row, who: str) -> str:
    return f"{row[who]['us']:.1f}" + ("" if row[who]["right"] else " †")


def speedup(row: Row, peers: Iterable[str] = PEERS) -> float:
    return float(min(row[peer]["us"] for peer in peers) / row["fusor"]["us"])


def against_peers(rows: Sequence[Row]) -> str:
    def cells(row: Row) -> list[str]:
        times = [time(row, who) for who in ("fusor", "untuned", *PEERS)]
        return [row["workload"], f"{row['floor']:.1f}", *times, f"{speedup(row):.2f}"]

    header = ["workload", "floor", "Fusor", "untuned", *PEERS.values(), "best peer / Fusor"]
    over_floor = geometric_mean(row["fusor"]["us"] / row["floor"] for row in rows)
    return (
        f"{table(header, map(cells, rows))}\n"
        f"In geometric mean Fusor is **{geometric_mean(map(speedup, rows)):.2f} times** as fast as "
        f"the best peer and {geometric_mean(speedup(row, ['xla']) for row in rows):.2f} times as "
        f"fast as XLA,\nand takes {over_floor:.2f} times the floor. The slowest cold compile "
        f"without tuning takes {max(row['compile_s'] for row in rows):.2f} s.\n"
        f"{sum(row['fusor']['repeatable'] for row in rows)} of {len(rows)} give the same bits over "
        "100 runs.\n"
    )


def spellings(rows: Sequence[Row]) -> str:
    cells = [
        [row["workload"], *(time(row, who) if who in row else "" for who in SPELLINGS)]
        for row in rows
    ]
    return table(["workload", *SPELLINGS.values()], cells)


def draw(rows: Sequence[Row], title: str, path: Path) -> None:
    import matplotlib.pyplot as plt  # Only the chart needs it.

    colours = {"fusor": "#d1495b", "xla": "#00798c", "inductor": "#edae49"}
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "fusor"})
    figure, axes = plt.subplots(figsize=(10, 3.8), layout="constrained")
    for i, (who, colour) in enumerate(colours.items()):
        shares = [100 * row["floor"] / row[who]["us"] for row in rows]
        places = [place + 0.27 * (i - 1) for place in range(len(rows))]
        axes.bar(places, shares, 0.27, color=colour, label=PEERS.get(who, "Fusor"))
    axes.set_xticks(range(len(rows)), [row["workload"] for row in rows], rotation=35, ha="right")
    axes.set(ylabel="% of copy speed (higher is better)", ylim=(0, 105))
    axes.set_title(title, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(ncols=3, frameon=False, loc="lower right", bbox_to_anchor=(1, 0.97))
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--chart", type=Path, help="the .svg to write")
    options = parser.parse_args()
    machine, *rows = map(json.loads, options.results.read_text().splitlines())
    for row in rows:
        row["floor"] = row["bytes"] / machine["bytes_per_us"]
    print(
        f"{machine['gpu']}, copy {machine['bytes_per_us'] / 1e6:.2f} TB/s, "
        f"JAX {machine['jax']}, PyTorch {machine['torch']}.\n"
    )
    print(against_peers(rows))
    if spelled := [row for row in rows if "opcode" in row]:
        print(spellings(spelled))
    if options.chart:
        draw(rows, machine["gpu"], options.chart)


if __name__ == "__main__":
    main()
