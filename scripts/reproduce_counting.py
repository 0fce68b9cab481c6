"""Figures 1 to 6 of "A Probabilistic Approach to The Perfect Sum Problem", and the tails.

The set-ups are those of the paper's sections 9.8 to 9.13, on seeded draws of our own. Where the
paper samples its truth, this counts it exactly, so continuous values are rounded to a decimal step.
"""

import argparse
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import jaxss
from jaxss import estimators

BINS = 40
COLOURS = {
    "normal": "tab:blue",
    "irwin_hall": "tab:orange",
    "chi_square": "tab:orange",
    "kde": "tab:orange",
    "saddlepoint": "tab:green",
}
NORMAL, SADDLEPOINT = estimators.Normal(), estimators.Saddlepoint()

Scores = dict[str, dict[str, float]]
"""For each panel, each method's error."""


@dataclass(frozen=True)
class Panel:
    """The sums of `size` of the values, which are `units` x 10^-`places`."""

    units: NDArray[np.int64]
    places: int
    size: int
    rival: Any


def uniform_panels(rng: np.random.Generator) -> list[Panel]:
    units = np.rint(1000 * rng.random(500)).astype(int)
    return [Panel(units, 3, size, estimators.IrwinHall(0, 1)) for size in (2, 3, 4, 5)]


def chi_square_panels(rng: np.random.Generator) -> list[Panel]:
    draws = [np.rint(10 * rng.chisquare(2, n)).astype(int) for n in (200, 20_000)]
    return [Panel(units, 1, size, estimators.ChiSquare(2)) for units in draws for size in (5, 100)]


def discrete_panels(rng: np.random.Generator) -> list[Panel]:
    units = rng.integers(0, 21, 27)
    return [Panel(units, 0, size, estimators.IrwinHall(0, 20)) for size in (2, 3, 4, 5)]


def random_walk_panels(rng: np.random.Generator) -> list[Panel]:
    units = np.rint(rng.normal(0, 100, 10).cumsum()).astype(int)
    return [Panel(units, 0, size, estimators.KDE()) for size in (2, 4, 6, 8)]


def divergences(
    panels: Callable[[np.random.Generator], list[Panel]], rng: np.random.Generator, figure: Figure
) -> Scores:
    """The Jensen-Shannon divergence from the true histogram, in about `BINS` bins."""
    scores = {}
    figure.suptitle("Exact histograms, and each method with its Jensen-Shannon divergence")
    for axes, panel in zip(figure.subplots(2, 2).flat, panels(rng), strict=True):
        title, step = f"n = {len(panel.units):,}, k = {panel.size}", 10.0**-panel.places
        sums, chances = exact_chances(panel.units, panel.size)
        common = sums[chances > 1e-4 * chances.max()]
        width = (common[-1] - common[0]) // BINS | 1
        edges = np.arange(common[0], common[-1] + width + 1, width) - 0.5
        truth = np.histogram(sums, edges, weights=chances)[0]
        axes.stairs(truth, edges * step, fill=True, color="0.85", label="exact")
        scores[title] = {}
        for method in (NORMAL, panel.rival, SADDLEPOINT):
            found = binned(panel, edges, method)
            scores[title][method.name] = divergence = estimators.jensen_shannon(truth, found)
            label = f"{method.name} {divergence:.2g}"
            axes.plot((edges[1:] - width / 2) * step, found, c=COLOURS[method.name], label=label)
        axes.set(title=title, xlabel="sum", ylabel="share of subsets", ylim=(0, 1.6 * truth.max()))
        axes.legend(fontsize="small", ncols=2, loc="upper center")
    return scores


def exact_chances(units: NDArray[np.int64], size: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each sum's share of the subsets. Equal values join at once, by the hypergeometric law."""
    if len(units) <= 1000:
        exact, subsets = jaxss.distribution(units, size=size), math.comb(len(units), size)
        return np.array(exact.sums), np.array([count / subsets for count in exact.counts])
    table = np.zeros((size + 1, size * int(units.mean()) * 2 + 500))
    table[0, 0] = 1
    for value, copies in zip(*np.unique(units, return_counts=True), strict=True):
        before = table.copy()
        for taken in range(1, min(copies, size, table.shape[1] // max(value, 1)) + 1):
            ways = math.comb(copies, taken) * (size / len(units)) ** taken
            table[taken:, taken * value :] += ways * before[:-taken, : -taken * value or None]
    return np.arange(table.shape[1]), table[size] / table[size].sum()


def binned(panel: Panel, edges: NDArray[Any], method: Any) -> NDArray[Any]:
    if method is not SADDLEPOINT:
        scale = 10**panel.places
        return estimators.histogram(panel.units / scale, panel.size, edges / scale, method=method)
    reach = (edges[1] - edges[0]) / 2
    share = partial(jaxss.estimate, panel.units, size=panel.size, tolerance=reach, method=method)
    return np.array([float(share(centre).fraction) for centre in edges[:-1] + reach])


def growing_sets(rng: np.random.Generator, figure: Figure) -> Scores:
    """The mean relative error over 20 sets of each n, at the target 60 n / 27."""
    counts, scores = range(10, 28), defaultdict(dict)
    for axes, mode in zip(figure.subplots(1, 2), ("exact", "at_least"), strict=True):
        errors = defaultdict(list)
        for n in counts:
            target, sets = round(60 * n / 27), rng.integers(0, 21, (20, n))
            exact = [jaxss.count(values, target, mode=mode) for values in sets]
            for method in ("normal", "saddlepoint"):
                found = [jaxss.estimate(v, target, mode=mode, method=method).count for v in sets]
                pairs = zip(found, exact, strict=True)
                errors[method].append(np.mean([abs(float(f) / e - 1) for f, e in pairs if e]))
        for method, means in errors.items():
            axes.semilogy(counts, means, "o-", c=COLOURS[method], label=method)
            scores[f"{mode}, n = 10"][method], scores[f"{mode}, n = 27"][method] = means[::17]
        axes.set(title=f"mode = {mode}", xlabel="n", ylabel="mean relative error")
        axes.set_xticks(counts[::2])
        axes.legend()
    return scores


def above_a_threshold(rng: np.random.Generator, figure: Figure) -> Scores:
    """The worst error over k = 1..11 in the share of chi-square sums above 6."""
    sizes, scores = range(1, 12), defaultdict(dict)
    for axes, n in zip(figure.subplots(1, 2, sharey=True), (100, 1000), strict=True):
        values = np.round(rng.chisquare(2, n), 2)
        exact = [
            1 - jaxss.count(values, 6, mode="at_most", size=k) / math.comb(n, k) for k in sizes
        ]
        for method in (NORMAL, estimators.ChiSquare(2), SADDLEPOINT):
            above = partial(jaxss.estimate, values, "6.01", mode="at_least", method=method)
            errors = np.abs(np.subtract([float(above(size=k).fraction) for k in sizes], exact))
            axes.plot(sizes, errors, "o-", c=COLOURS[method.name], label=method.name)
            scores[f"n = {n:,}"][method.name] = errors.max()
        axes.set(title=f"n = {n:,}", xlabel="k", ylabel="absolute error in the share above 6")
        axes.legend()
    return scores


def tails(rng: np.random.Generator, figure: Figure) -> Scores:
    """Not in the paper: the relative error as the target leaves the middle."""
    shares, scores = np.arange(2, 51) / 100, defaultdict(dict)
    for axes, n in zip(figure.subplots(1, 2, sharey=True), (100, 1000), strict=True):
        values = rng.integers(1, 100, n)
        exact = jaxss.distribution(values)
        rows = np.searchsorted(exact.sums, shares * values.sum())
        for method in ("normal", "saddlepoint"):
            found = [jaxss.estimate(values, exact.sums[row], method=method).count for row in rows]
            errors = [float(abs(f / exact.counts[r] - 1)) for f, r in zip(found, rows, strict=True)]
            axes.semilogy(shares, errors, c=COLOURS[method], label=method)
            for share in (5, 25, 50):
                scores[f"n = {n:,}, target {share}%"][method] = errors[share - 2]
        axes.set(title=f"n = {n:,}", xlabel="target / total", ylabel="relative error")
        axes.legend()
    return scores


FIGURES = {
    "1": partial(divergences, uniform_panels),
    "2": partial(divergences, chi_square_panels),
    "3": partial(divergences, discrete_panels),
    "4": growing_sets,
    "5": above_a_threshold,
    "6": partial(divergences, random_walk_panels),
    "tails": tails,
}


def summary(name: str, draws: list[Scores]) -> Iterator[str]:
    """Each method's median error, and in how many draws it beat the normal law."""
    for panel, methods in draws[0].items():
        cells = []
        for method in methods:
            wins = sum(draw[panel][method] < draw[panel]["normal"] for draw in draws)
            median = np.median([draw[panel][method] for draw in draws])
            cells.append(
                f"{method} {median:.2g}" + f" ({wins}/{len(draws)})" * (method != "normal")
            )
        yield f"Figure {name}, {panel}: {', '.join(cells)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figures", nargs="+", choices=FIGURES, default=list(FIGURES))
    parser.add_argument("--draws", type=int, default=10, help="the first of them is plotted")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("out"))
    options = parser.parse_args()
    if options.draws < 1 or options.seed < 0:
        parser.error("--draws must be at least 1, and --seed at least 0")
    options.out.mkdir(parents=True, exist_ok=True)
    print("Median errors. In brackets, the draws in which a method beat the normal law.")
    for name in options.figures:
        draws = []
        for draw in range(options.draws):
            figure = Figure((9, 6.4 if name in "1236" else 3.4), layout="constrained")
            draws.append(FIGURES[name](np.random.default_rng([options.seed, draw]), figure))
            if draw == 0:
                figure.savefig(options.out / f"counting-{name}.png")
        print(*summary(name, draws), sep="\n", flush=True)


if __name__ == "__main__":
    main()
