"""Other solvers. Each takes an `Instance` and returns a call that gives a subset's positions.

The call gives None where the peer has proved that nothing matches.
"""

import math
from collections.abc import Callable, Iterable

import numpy as np

from bench.case import NotApplicable
from bench.families import Instance

Solver = Callable[[], Iterable[int] | None]


def as_knapsack(solve: Callable[[list[int], int], Iterable[int]], instance: Instance) -> Solver:
    """For peers that take only positive values which fit, and find the largest sum up to a cap."""
    if instance.options:
        raise NotApplicable
    values, target = instance.values, instance.target
    negative = {index for index, value in enumerate(values) if value < 0}
    cap = target - sum(values[index] for index in negative)
    usable = [index for index, value in enumerate(values) if 0 < abs(value) <= cap]
    weights = [abs(values[index]) for index in usable]
    if len(usable) == len(values) and not negative:
        return lambda: solve(weights, cap)
    return lambda: negative ^ {usable[index] for index in solve(weights, cap)}


def within(bits: int, instance: Instance) -> None:
    if sum(map(abs, instance.values)) >= 2**bits:
        raise NotApplicable


def branch_and_bound(instance: Instance) -> Solver:
    from ortools.algorithms.python import knapsack_solver

    def solve(weights: list[int], cap: int) -> list[int]:
        kind = knapsack_solver.SolverType.KNAPSACK_MULTIDIMENSION_BRANCH_AND_BOUND_SOLVER
        solver = knapsack_solver.KnapsackSolver(kind, "subset sum")
        solver.init(weights, [weights], [cap])
        solver.solve()
        return [index for index in range(len(weights)) if solver.best_solution_contains(index)]

    within(63, instance)
    return as_knapsack(solve, instance)


def cp_sat(instance: Instance) -> Solver:
    from ortools.sat.python import cp_model

    def solve() -> list[int] | None:
        model = cp_model.CpModel()
        taken = [model.new_bool_var("") for _ in instance.values]
        total = cp_model.LinearExpr.weighted_sum(taken, instance.values)
        if instance.mode == "at_most":
            model.add(total <= instance.target)
            model.maximize(total)
        elif instance.tolerance:
            distance = model.new_int_var(0, instance.tolerance, "")
            model.add_abs_equality(distance, total - instance.target)
            model.minimize(distance)
        else:
            model.add(total == instance.target)
        if "size" in instance.options:
            model.add_linear_constraint(cp_model.LinearExpr.sum(taken), *instance.sizes)
        if instance.options.get("fewest"):
            model.minimize(cp_model.LinearExpr.sum(taken))
        solver = cp_model.CpSolver()
        if solver.solve(model) != cp_model.OPTIMAL:
            return None
        return [index for index, flag in enumerate(taken) if solver.boolean_value(flag)]

    within(62, instance)
    return solve


def flsss(instance: Instance) -> Solver:
    """Looks only for a sum at the target or within the tolerance, not for the best other one.

    It runs on one thread: with its default of several, it sometimes waits for ever.
    """
    import flsss

    within(62, instance)
    values = np.array(instance.values)
    low, high = instance.target - instance.tolerance, instance.target + instance.tolerance
    sizes = [0]  # Any size.
    if "size" in instance.options or "fewest" in instance.options:
        sizes = list(range(max(instance.sizes[0], 1), instance.sizes[1] + 1))

    def solve() -> Iterable[int] | None:
        for size in sizes:
            if found := flsss.gen(values, low, high, len=size, n_solutions=1, n_threads=1):
                return found[0]
        return None

    return solve


def mtsl(instance: Instance) -> Solver:
    from mknapsack import solve_subset_sum

    def solve(weights: list[int], cap: int) -> Iterable[int]:
        if len(weights) < 2 or sum(weights) <= cap:
            return range(len(weights))
        return np.flatnonzero(solve_subset_sum(weights, cap, method_kwargs={"require_exact": 1}))

    within(31, instance)
    return as_knapsack(solve, instance)


def bitset_subset(weights: list[int], cap: int, one: int = 1, stop_early: bool = True) -> list[int]:
    """Shift and or on big integers of the type of `one`, then a walk back through the sets."""
    sums, within_cap = one, (one << cap + 1) - 1
    history = []
    for weight in weights:
        history.append(sums)
        sums = (sums | sums << weight) & within_cap
        if stop_early and sums.bit_length() > cap:
            break
    rest, chosen = sums.bit_length() - 1, []
    for index in reversed(range(len(history))):
        if not (history[index] >> rest & 1 if type(one) is int else history[index].bit_test(rest)):
            chosen.append(index)
            rest -= weights[index]
    return chosen


def gmpy2_bitset(instance: Instance) -> Solver:
    from gmpy2 import mpz

    if abs(instance.target) * len(instance.values) > 2**37:
        raise NotApplicable
    return as_knapsack(lambda weights, cap: bitset_subset(weights, cap, mpz(1)), instance)


def numpy_halves(instance: Instance) -> Solver:
    """Horowitz and Sahni: two sorted lists of sums, built by merging, and a binary search."""

    def sorted_sums(weights: np.ndarray) -> np.ndarray:
        sums = np.zeros(1, weights.dtype)
        for weight in weights:
            sums = np.concatenate([sums, sums + weight])
            sums.sort(kind="stable")
        return sums

    def subset_for(weights: np.ndarray, total: int) -> list[int]:
        if len(weights) <= 1:
            return [0] if total else []
        return best(weights, total)

    def best(weights: np.ndarray, cap: int) -> list[int]:
        middle = len(weights) // 2
        left, right = sorted_sums(weights[:middle]), sorted_sums(weights[middle:])
        left = left[: left.searchsorted(cap, "right")][::-1]
        partners = right[right.searchsorted(cap - left, "right") - 1]
        at = (left + partners).argmax()
        upper = subset_for(weights[middle:], partners[at])
        return subset_for(weights[:middle], left[at]) + [middle + index for index in upper]

    if 8 * math.sqrt(2) ** min(len(instance.values), 100) > 2**31:
        raise NotApplicable
    dtype = np.int64 if sum(map(abs, instance.values)) < 2**63 else object
    return as_knapsack(lambda weights, cap: best(np.array(weights, dtype), cap), instance)


SOLVERS = {
    "OR-Tools B&B": branch_and_bound,
    "CP-SAT": cp_sat,
    "flsss": flsss,
    "MTSL": mtsl,
    "gmpy2": gmpy2_bitset,
    "NumPy halves": numpy_halves,
}
