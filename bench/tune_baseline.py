#!/usr/bin/python3
"""Score builds of tauline on the baseline, to choose between values of its constants.

    bench/tune_baseline.py TAULINE... [--data DIR] [--seeds N]

The constants are at the top of the files in engine/estimators/baseline, and of
engine/series/series_baseline.cpp. Choose on the sets in DIR: CSV files, which may be gzipped, with
y in the first column. Then read the simulated rows, whose true quantiles are known.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import NormalDist, fmean, geometric_mean
from typing import Any

import numpy as np

TAUS = np.array([0.5, 0.9, 0.99])
SCORES = np.array([NormalDist().inv_cdf(tau) for tau in TAUS])
SIZES = (2_000, 20_000, 200_000)
QUESTIONS = 5_000

# Each gives y from uniform predictors and normal noise, and rises with the noise.
Shape = Callable[[Any, Any], Any]
SHAPES: dict[str, tuple[int, Shape]] = {
    "A line, 5 predictors": (5, lambda x, z: x.sum(axis=1) + z),
    "A queue": (1, lambda x, z: 20 / (1 - 0.9 * x[:, 0]) * np.exp(0.4 * z)),
    "A step": (2, lambda x, z: (10 + 30 * (x[:, 0] > 0.6)) * np.exp((0.2 + 0.3 * x[:, 1]) * z)),
    "Friedman's first function, 10 predictors": (
        10,
        lambda x, z: 10 * np.sin(np.pi * x[:, 0] * x[:, 1])
        + 20 * (x[:, 2] - 0.5) ** 2
        + 10 * x[:, 3]
        + 5 * x[:, 4]
        + z,
    ),
}


def pinball(y: Any, quantiles: Any) -> Any:
    """Return the mean loss of each level."""
    errors = y[:, None] - quantiles
    return np.maximum(TAUS * errors, (TAUS - 1) * errors).mean(axis=0)


def true_quantiles(shape: Shape, x: Any) -> Any:
    return np.column_stack([shape(x, score) for score in SCORES])


class Trained:
    """A state that a build has saved from records, with y in their first column."""

    def __init__(self, binary: Path, folder: Path, records: Any) -> None:
        self.binary, self.folder = binary, folder
        self.names = [f"x{j}" for j in range(records.shape[1] - 1)]
        model = ["--y", "y", "--x", ",".join(self.names), "--tau", ",".join(map(str, TAUS))]
        self.run("replay", self.write(["y", *self.names], records), *model, "--save", "state")

    def write(self, names: list[str], values: Any) -> str:
        np.savetxt(self.folder / "in.csv", values, "%.9g", ",", header=",".join(names), comments="")
        return "in.csv"

    def run(self, *words: str) -> list[Any]:
        command = [str(self.binary), *words, "--output", "json"]
        printed = subprocess.check_output(command, cwd=self.folder)
        return [json.loads(line) for line in printed.splitlines()]

    def predict(self, x: Any) -> Any:
        answers = self.run("predict", "state", self.write(self.names, x))
        return np.array([[level["value"] for level in one["quantiles"]] for one in answers])


def simulated(shape: Shape, predictors: int, size: int, seed: int) -> Any:
    rng = np.random.default_rng([size, seed])
    x = rng.random((size, predictors))
    return np.column_stack([shape(x, rng.normal(size=size)), x])


def excess_loss(trained: Trained, shape: Shape, fresh: Any) -> float:
    y, x = fresh[:, 0], fresh[:, 1:]
    return float(np.mean(pinball(y, trained.predict(x)) / pinball(y, true_quantiles(shape, x))))


def intervals_hold(trained: Trained, shape: Shape) -> Iterator[bool]:
    [answer] = trained.run("predict", "state", "--curve", "x0")
    truths = true_quantiles(shape, np.array([[point["x"]] for point in answer["curve"]]))
    for point, truth in zip(answer["curve"], truths):
        for level, value in zip(point["quantiles"], truth):
            yield level["lower"] <= value <= level["upper"]


def score_simulated(binary: Path, folder: Path, seeds: range) -> None:
    print("| Loss ÷ the true quantiles' |", *(f"{size:,} records |" for size in SIZES))
    held: dict[int, list[bool]] = {size: [] for size in SIZES}
    for name, (predictors, shape) in SHAPES.items():
        losses: dict[int, list[float]] = {size: [] for size in SIZES}
        for size in SIZES:
            for seed in seeds:
                trained = Trained(binary, folder, simulated(shape, predictors, size, seed))
                fresh = simulated(shape, predictors, QUESTIONS, seed)
                losses[size].append(excess_loss(trained, shape, fresh))
                if predictors == 1:
                    held[size] += intervals_hold(trained, shape)
        print(f"| {name} |", *(f"{fmean(own):.3f} |" for own in losses.values()))
    print(
        "| Intervals of the queue's curve that hold |",
        *(f"{fmean(h):.0%} |" for h in held.values()),
    )


def score_real(binary: Path, folder: Path, data: Path) -> None:
    """Print the loss on a fifth of each set that is held out, over that of constant quantiles."""
    ratios = []
    for path in sorted(data.glob("*.csv*")):
        records = np.random.default_rng(0).permutation(np.loadtxt(path, delimiter=",", skiprows=1))
        held_out, rest = np.split(records, [len(records) // 5])
        y = held_out[:, 0]
        found = pinball(y, Trained(binary, folder, rest).predict(held_out[:, 1:]))
        ratios.append(geometric_mean(found / pinball(y, np.quantile(rest[:, 0], TAUS))))
        print(f"{path.name:30} {ratios[-1]:.3f}")
    print(f"{'Mean':30} {geometric_mean(ratios):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("binaries", nargs="+", type=Path)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for binary in arguments.binaries:
            print(binary)
            if arguments.data:
                score_real(binary.resolve(), Path(scratch), arguments.data)
            score_simulated(binary.resolve(), Path(scratch), range(arguments.seeds))


if __name__ == "__main__":
    main()
