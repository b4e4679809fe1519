"""Timers, and the rows of the tables."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import workloads

TAULINE = str(workloads.ROOT / "build/tauline")
MODEL = workloads.model(10)
ONE_CORE = ("taskset", "-c", str(min(os.sched_getaffinity(0))))
REPEATS = 5

Timer = Callable[[], float]  # Does the work once, and returns its seconds.


@dataclass
class Bench:
    peers: Path
    scratch: Path

    def file(self, write: Callable[..., None], *sizes: int) -> Path:
        """Return a file of simulated records, which is written the first time."""
        path = self.scratch / "-".join([write.__name__, *map(str, sizes)])
        if not path.exists():
            write(path, *sizes)
            os.sync()
        return path


def output(*words: object, **environment: str) -> str:
    return subprocess.check_output(list(map(str, words)), text=True, env=os.environ | environment)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(*words: object, **environment: str) -> Timer:
    def run() -> None:
        done = subprocess.run(
            list(map(str, words)),
            env=os.environ | environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        assert done.returncode == 0, done.stderr

    return lambda: seconds(run)


def heading(title: str) -> None:
    print(f"\n### {title}\n")
    print("| Work | tauline | Compared with | Its time | Ratio |\n|---|--:|---|--:|--:|")


def shown(value: float) -> str:
    if value < 1e-3:
        return f"{value * 1e6:.3g} µs"
    return f"{value * 1e3:.3g} ms" if value < 0.9995 else f"{value:.2f} s"


def row(work: str, ours: float, peer: str = "", theirs: float = 0) -> None:
    other = f"{peer} | {shown(theirs)} | {theirs / ours:.2f}" if peer else "| |"
    print(f"| {work} | {shown(ours)} | {other} |", flush=True)


def median(timer: Timer) -> float:
    return statistics.median(timer() for _ in range(REPEATS))


def compare(work: str, ours: Timer, peer: str, theirs: Timer, share: float = 1) -> None:
    """Take turns, so that a busy spell falls on both. `share` scales the peer's time."""
    own, others = zip(*[(ours(), theirs()) for _ in range(REPEATS)])
    row(work, statistics.median(own), peer, statistics.median(others) * share)
