"""The default and kernel="auto" on every problem, each over the best ordinary peer.

The peers' losses are cached, so only the first run is slow. `--check` runs the sets and seeds
that no choice may be made on. `--save` and `--against` compare two versions of smmk, draw by draw.
"""

import argparse
import re
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from common import geometric_mean
from losses import our_line, peer_losses
from problems import CHECK_SEED, CHECK_SETS, problems
from tables import markdown, write

MODELS = {"default": {}, "auto": {"kernel": "auto"}}


def ratio(own, other):
    """The ratio of the means over the same draws, and its standard error."""
    value = np.mean(own) / np.mean(other)
    return value, np.std(np.subtract(own, value * other), ddof=1) / np.sqrt(len(own)) / np.mean(
        other
    )


def table(lines, references):
    """`references` has, for each problem and model, a name and the losses to compare with."""
    rows, ratios = [], []
    for (kind, problem), own in lines.groupby(["kind", "problem"], sort=False):
        row = {"kind": kind, "problem": problem}
        for model, found in own.groupby("model", sort=False):
            name, other, *seconds = references[problem, model]
            value, error = ratio(found.loss.to_numpy(), other)
            row |= (
                {"best peer": name.split(" (")[0], "its loss": np.mean(other)}
                if not seconds
                else {}
            )
            row[model] = f"{value:.3f} ({error:.3f})"
            row[f"{model}, s"] = found.seconds.mean() / (seconds[0] if seconds else 1)
            ratios.append(
                {"kind": kind, "model": model, "ratio": value, "seconds": row[f"{model}, s"]}
            )
        rows.append(row)
    ratios = pd.DataFrame(ratios)
    for kind, own in [*ratios.groupby("kind", sort=False), ("all", ratios)]:
        means = own.groupby("model", sort=False)[["ratio", "seconds"]].agg(geometric_mean)
        cells = (
            means.ratio.map("{:.3f}".format).to_dict() | means.seconds.add_suffix(", s").to_dict()
        )
        rows.append({"kind": kind, "problem": "geometric mean"} | cells)
    return markdown(rows)


def draws(options):
    """Each problem of this run, with its seeds."""
    first = CHECK_SEED if options.check else 0
    for problem in problems(options.data):
        kept = options.check or problem.source not in CHECK_SETS
        if kept and re.search(options.only, f"{problem.kind}: {problem.name}"):
            yield problem, range(first, first + options.times * problem.draws)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of further .npz data sets")
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--only", default="", help="a pattern that 'kind: problem' must match")
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    parser.add_argument("--times", type=int, default=1, help="multiplies the number of draws")
    parser.add_argument("--save", type=Path)
    parser.add_argument("--against", type=Path, help="a saved run, to stand in for the peers")
    parser.add_argument("--write", action="store_true", help="put the table in the manual")
    options = parser.parse_args()
    chosen, parallel = list(draws(options)), joblib.Parallel(-1, batch_size=1)

    jobs = [
        (p, seed, name, MODELS[name])
        for p, seeds in chosen
        for seed in seeds
        for name in options.models
    ]
    lines = pd.DataFrame(parallel(joblib.delayed(our_line)(*job) for job in jobs))
    if options.save:
        lines.to_csv(options.save, index=False)
    references = {}
    for problem, seeds in chosen:
        if options.against:
            saved = (
                pd.read_csv(options.against).set_index(["problem", "model", "seed"]).sort_index()
            )
            for model in options.models:
                own = saved.loc[problem.name, model].loc[list(seeds)]
                references[problem.name, model] = "", own.loss.to_numpy(), own.seconds.mean()
            continue
        if problem.clean:
            for model in options.models:
                jobs = [(problem.clean, seed, model, MODELS[model]) for seed in seeds]
                clean = pd.DataFrame(parallel(joblib.delayed(our_line)(*job) for job in jobs))
                references[problem.name, model] = "smmk on clean data", clean.loss.to_numpy()
            continue
        peers = pd.DataFrame(parallel(joblib.delayed(peer_losses)(problem, seed) for seed in seeds))
        best = peers.mean().idxmin()
        references |= {(problem.name, model): (best, peers[best].to_numpy()) for model in MODELS}
    print(found := table(lines, references))
    if options.write:
        write("scoreboard", found)


if __name__ == "__main__":
    main()
