"""What a budget buys on simulated days.

    python -m benchmarks.budget [--seeds 5]

Subjects arrive at random, ten for each picture that the budget allows, and 2% of them are unusual.
`measure` takes any other day, such as the real scores of a drawn one.
"""

import argparse
import random
from itertools import pairwise
from statistics import mean
from typing import NamedTuple

from edge_summarizer.config.schema import BudgetConfig
from edge_summarizer.store.budget import Budget, Offer
from edge_summarizer.store.hourly_cap import HOUR_SECONDS

DAY_SECONDS = 24 * HOUR_SECONDS
MEAN_BYTES = 100_000


class Figures(NamedTuple):
    spent: float
    """The share of the budget, over the time from the first picture to the last."""
    fullest_hour: float
    longest_silence_seconds: float
    unusual_sent: float | None
    """None if there was nothing unusual."""


def measure(pictures, limits):
    """`pictures` are (time in seconds, score, size in bytes, is_unusual). `limits` is a BudgetConfig."""
    pictures, budget = sorted(pictures), Budget(limits)
    sent = [picture for picture in pictures if budget.admit(Offer(*picture[:3]))]
    start_seconds, end_seconds = pictures[0][0], pictures[-1][0]
    unusual = sum(is_unusual for *_, is_unusual in pictures)
    return Figures(
        spent=cost(sent, limits) * HOUR_SECONDS / max(end_seconds - start_seconds, HOUR_SECONDS),
        fullest_hour=fullest_hour(sent, limits),
        longest_silence_seconds=max(
            b - a for a, b in pairwise([start_seconds, *(each[0] for each in sent), end_seconds])
        ),
        unusual_sent=sum(is_unusual for *_, is_unusual in sent) / unusual if unusual else None,
    )


def cost(sent, limits):
    uses = [(len(sent), limits.keyframes_per_hour), (sum(each[2] for each in sent), limits.bytes_per_hour)]
    return max((used / limit for used, limit in uses if limit), default=0)


def fullest_hour(sent, limits):
    hours = ([each for each in sent if 0 <= each[0] - first[0] <= HOUR_SECONDS] for first in sent)
    return max((cost(hour, limits) for hour in hours), default=0)


def simulated_day(per_hour, seed, scores="learned", seconds=DAY_SECONDS):
    """Learned scores overlap a little. A new camera's are nearly equal, flat ones equal, high ones all 1."""
    chance, time_seconds, pictures = random.Random(seed), 0.0, []
    while (time_seconds := time_seconds + chance.expovariate(per_hour / HOUR_SECONDS)) < seconds:
        is_unusual = scores == "learned" and chance.random() < 0.02
        learned = chance.gauss(0.8, 0.13) if is_unusual else chance.gauss(0.32, 0.11)
        score = {"learned": learned, "new": chance.gauss(0.3, 0.003), "flat": 0.15, "high": 1}[scores]
        size = round(MEAN_BYTES * chance.uniform(0.8, 1.2))
        pictures.append((time_seconds, min(1, max(0, score)), size, is_unusual))
    return pictures


def limits_for(pictures_per_hour, unit):
    if unit == "bytes":
        return BudgetConfig(bytes_per_hour=pictures_per_hour * MEAN_BYTES)
    return BudgetConfig(keyframes_per_hour=pictures_per_hour)


def row(allowed, unit, seeds):
    limits = limits_for(allowed, unit)
    learned, flat = (
        [measure(simulated_day(10 * allowed, seed, scores), limits) for seed in range(seeds)]
        for scores in ("learned", "flat")
    )
    budget = f"{allowed * MEAN_BYTES / 1e6:g} MB" if unit == "bytes" else allowed
    return (
        f"| {budget} | {min(day.spent for day in learned + flat):.0%}"
        f" | {max(day.fullest_hour for day in learned + flat):.0%}"
        f" | {max(day.longest_silence_seconds for day in flat) / 60:.1f} min"
        f" | {max(day.longest_silence_seconds for day in learned) / 60:.1f} min"
        f" | {mean(day.unusual_sent for day in learned if day.unusual_sent is not None):.0%} |"
    )


def unusual_sent(budgets, unit, per_hour, seeds):
    """The mean share for each budget, all on the same days."""
    days = [simulated_day(per_hour, seed) for seed in range(seeds)]
    return [mean(measure(day, limits_for(each, unit)).unusual_sent for day in days) for each in budgets]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = parser.parse_args().seeds
    print(
        "| Budget | Least spent | Fullest hour | Longest silence, flat | The same, learned | Unusual sent |"
    )
    print("|---" * 6 + "|")
    for unit, budgets in (
        ("keyframes", (1, 2, 3, 4, 5, 6, 10, 20, 60)),
        ("bytes", (2, 3, 5, 6, 8, 10, 20, 60)),
    ):
        for allowed in budgets:
            print(row(allowed, unit, seeds), flush=True)
    budgets = (*range(1, 11), 12, 15, 20)
    print("\n| Unusual sent of 100 subjects an hour, by budget |", *(f"{each} |" for each in budgets))
    print("|---" * (len(budgets) + 1) + "|")
    for unit, title in (("keyframes", "In pictures"), ("bytes", "In 100 KB")):
        print(f"| {title} |", *(f"{each:.0%} |" for each in unusual_sent(budgets, unit, 100, 8 * seeds)))
