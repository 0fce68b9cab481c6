"""Draws `solve` against the fastest peer on each row, from the JSON of the solver suite."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt

from bench.case import is_ours

NO_ANSWER_MS = 1e5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()
    answered, alone = [], []
    for row in json.loads(options.results.read_text())["solver"].values():
        times = {name: 1000 * x["warm"] for name, x in row.items() if x["status"] == "ok"}
        peers = [time for name, time in times.items() if not is_ours(name)]
        (answered if peers else alone).append((min(peers, default=NO_ANSWER_MS), times["jaxss"]))
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    axes.axline((1, 1), (10, 10), color="grey", linewidth=1, label="equal time")
    axes.scatter(*zip(*answered, strict=True), s=18, label="an instance")
    axes.scatter(*zip(*alone, strict=True), s=24, marker=">", label="no peer answered in time")
    axes.set(xscale="log", yscale="log", xlabel="fastest of six peers, ms", ylabel="jaxss, ms")
    ticks = {10.0**power: f"{10.0**power:g}" for power in range(-2, 4)} | {NO_ANSWER_MS: "none"}
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.minorticks_off()
    axes.set_title("solve, warm: below the line, jaxss is faster")
    axes.legend(frameon=False)
    figure.savefig(options.picture, dpi=100)


if __name__ == "__main__":
    main()
