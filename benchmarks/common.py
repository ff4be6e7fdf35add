"""Timing, tables and the command line that the benchmarks share."""

import argparse
import time
import tracemalloc
from pathlib import Path

import numpy as np
from tables import markdown, write


def timed(function, *arguments, repeats=1, **keywords):
    """The best time of `repeats` calls, and the last result."""
    best = np.inf
    for _ in range(repeats):
        start = time.perf_counter()
        result = function(*arguments, **keywords)
        best = min(best, time.perf_counter() - start)
    return best, result


def geometric_mean(values):
    return np.exp(np.mean(np.log(values)))


def main(*parts):
    """Run the parts named on the command line. Each yields the rows of one table."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(by_name), help=", ".join(by_name))
    parser.add_argument("--data", type=Path, help="a folder of further .npz data sets")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--write", action="store_true", help="put the tables in the manual")
    options = parser.parse_args()
    options.seeds = range(options.first_seed, options.first_seed + options.seeds)
    for name in options.parts:
        table = markdown(by_name[name](options))
        print(f"\n{name}\n{table}", flush=True)
        if options.write:
            write(f"{Path(parser.prog).stem}.{name}", table)


def extra_data(options, key):
    """The files in --data that hold an array named `key`."""
    files = sorted(options.data.glob("*.npz")) if options.data else []
    return {path.stem: data for path in files if key in (data := np.load(path))}


def traced(function, *arguments):
    """The seconds that a call takes, and the most bytes that it allocates at once."""
    tracemalloc.start()
    seconds, _ = timed(function, *arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak
