"""Lists the thunks that `race.py --keep` timed, worst first.

A thunk's bound is the longer of its bytes at copy speed and its product at the chip's peak. `lost`
is its time above that, over all its uses in a step. Thunks of one model that have the same plan
and the same bytes share a line. Times are microseconds.
"""

import argparse
import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

Row = dict[str, Any]
LAUNCH = re.compile(" <<<.*>>>")


def plan_of(thunk: Row) -> str:
    return str(thunk["work"]).rpartition(">>> ")[2]


def summary(thunks: list[Row]) -> Row:
    first, uses = thunks[0], sum(thunk["uses"] for thunk in thunks)
    time = sum(thunk["time_us"] * thunk["uses"] for thunk in thunks) / uses
    bound = max(first["floor_us"], first["arithmetic_us"])
    return first | {"uses": uses, "time_us": time, "bound": bound, "lost": uses * (time - bound)}


def read(path: Path) -> list[Row]:
    alike = defaultdict(list)
    for thunk in json.loads(path.read_text()):
        alike[plan_of(thunk), thunk["bytes"], thunk["arithmetic_us"]].append(thunk)
    return list(map(summary, alike.values()))


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=["*"], help="only these models")
    parser.add_argument("--generated", action="store_true", help="leave out the libraries' calls")
    parser.add_argument("--over", type=float, default=0, help="only thunks that take longer")
    parser.add_argument("--ratio", type=float, default=0, help="only thunks this far from bound")
    options = parser.parse_args()
    paths = [path for name in options.names for path in options.folder.glob(f"{name}.thunks.json")]
    print(f"{'lost':>7} {'uses':>4} {'time':>8} {'bound':>8} {'estimate':>8}  thunk: plan")
    for row in sorted((row for path in paths for row in read(path)), key=lambda row: -row["lost"]):
        is_wanted = row["work"].startswith("kernel") or not options.generated
        if is_wanted and row["time_us"] > max(options.over, options.ratio * row["bound"]):
            times = (f"{row[name]:8.1f}" for name in ("time_us", "bound", "estimated_us"))
            place = f" {row['module']} {row['name']}: {LAUNCH.sub('', row['work'])}"
            print(f"{row['lost']:7.0f} {row['uses']:4}", *times, place)


if __name__ == "__main__":
    main()
