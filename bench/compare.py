"""Time tauline and its peers in one run, and print a Markdown table. bench/run starts it."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import workloads
from workloads import NAMES, ROOT

TAULINE = str(ROOT / "build/tauline")
MODEL = ["--y", "y", "--x", ",".join(NAMES[1:])]
ONE_CORE = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
REPEATS = 5

# Each prints its own seconds, so that starting the interpreter is not held against the peer.
VOWPAL_WABBIT = """
import sys, time, vowpalwabbit
start = time.perf_counter()
learner = vowpalwabbit.Workspace(
    arg_list=["--quiet", "--loss_function", "quantile", "--quantile_tau", "0.9", *sys.argv[2:]])
assert learner.get_weighted_examples() == int(sys.argv[1])
learner.finish()
print(time.perf_counter() - start)
"""
QUANTREG = """
given <- commandArgs(TRUE); rows <- as.integer(given[2]); width <- as.integer(given[3]) + 1
d <- matrix(readBin(given[1], "double", rows * width), rows); y <- d[, 1]; d[, 1] <- 1
fit <- get(paste0("rq.fit.", given[4]), asNamespace("quantreg")); set.seed(1); times <- c()
for (run in 1:3) {
  start <- Sys.time(); found <- fit(d, y, tau = 0.9)
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
r <- y - d %*% found$coefficients
cat(median(times), sprintf("%.17g", sum(r * (0.9 - (r < 0)))))
"""


def output(*command: object, **environment: str) -> str:
    return subprocess.check_output(
        [str(part) for part in command], text=True, env=os.environ | environment
    )


def median_of(measure: Callable[[], float]) -> float:
    return statistics.median(measure() for _ in range(REPEATS))


def seconds(*command: object, **environment: str) -> float:
    start = time.perf_counter()
    subprocess.run(
        [str(part) for part in command],
        env=os.environ | environment,
        check=True,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    return time.perf_counter() - start


def timed(*command: object, **environment: str) -> float:
    return median_of(lambda: seconds(*command, **environment))


def row(work: str, ours: float, peer: str, theirs: float) -> None:
    def shown(value: float) -> str:
        return f"{value * 1e3:.0f} ms" if value >= 0.1 else f"{value * 1e3:.3g} ms"

    print(
        f"| {work} | {shown(ours)} | {peer} | {shown(theirs)} | {theirs / ours:.2f} |", flush=True
    )


def compare_library(peers: Path, scratch: Path) -> None:
    printed = output(
        ROOT / "build/bench/tauline_bench",
        "--benchmark_format=json",
        "--benchmark_min_time=0.1",
        "--benchmark_repetitions=3",
        TAULINE_BENCH_EXPORT=str(scratch),
    )
    runs = {
        run["run_name"]: run
        for run in json.loads(printed)["benchmarks"]
        if run["name"].endswith("_median")
    }
    took = {
        name: run["real_time"] * {"ns": 1e-9, "ms": 1e-3}[run["time_unit"]]
        for name, run in runs.items()
    }
    for size in (10_000, 1_000_000, 10_000_000):
        batch, p_square = took[f"sketch_batch/{size}"], took[f"boost_p_square/{size}"]
        row(f"Sketch, {size:,} values in a batch", batch, "Boost extended P²", p_square)
        row("… singly", took[f"sketch_single/{size}"], "Boost extended P²", p_square)
        row("… in a batch", batch, "HdrHistogram_c, 3 digits", took[f"hdr_histogram_c/{size}"])
    for width in (4, 16, 64):
        textbook = "Covariance form, on Eigen", took[f"least_squares_textbook/{width}"]
        row(
            f"Least squares, 20,000 × {width}, in a batch",
            took[f"least_squares_batch/{width}"],
            *textbook,
        )
        row("… singly", took[f"least_squares_single/{width}"], *textbook)
    row(
        "All estimators, 200,000 × 10, as values in batches",
        took["series_of_values"],
        "The same as features of one `accumulator_set`",
        took["series_of_features"],
    )
    for rows, width, methods in [
        (10_000, 10, "pfn fnb br"),
        (100_000, 50, "pfn fnb"),
        (1_000_000, 10, "pfn"),
    ]:
        found = {}
        for method in methods.split():
            theirs, objective = output(
                peers / "bin/Rscript",
                "-e",
                "suppressWarnings({" + QUANTREG + "})",
                scratch / f"{rows}x{width}",
                rows,
                width,
                method,
            ).split()
            assert runs[f"exact_fit/{rows}/{width}"]["objective"] <= float(objective) * (1 + 1e-9)
            found[method] = float(theirs)
        best = min(found, key=found.__getitem__)
        row(
            f"Exact fit, {rows:,} × {width}, τ = 0.9",
            took[f"exact_fit/{rows}/{width}"],
            f"quantreg `{best}`",
            found[best],
        )


def send(source: Path, *flags: object) -> float:
    command = [TAULINE, "serve", *MODEL, "--ingest", ":0", "--snapshots", ":0", *map(str, flags)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            return seconds(
                TAULINE,
                "send",
                source,
                "--to",
                re.findall(r"on ([\d.:]+)", server.stderr.readline())[0],
            )
        finally:
            server.terminate()


def compare_commands(peers: Path, scratch: Path) -> None:
    def vowpal_wabbit(rows: int, *flags: object, prefix: tuple[str, ...] = ()) -> float:
        return median_of(
            lambda: float(output(*prefix, peers / "bin/python", "-c", VOWPAL_WABBIT, rows, *flags))
        )

    csv, text, other = scratch / "in.csv", scratch / "in.vw", scratch / "other"
    replay = [TAULINE, "replay", csv, *MODEL]
    for rows in (100_000, 1_000_000):
        values = workloads.table(rows)
        workloads.write_plain_csv(csv, values)
        workloads.write_vowpal_wabbit(text, values)
        plain, from_text = timed(*replay), vowpal_wabbit(rows, "-d", text)
        row(f"`replay`, {rows:,} CSV rows", plain, "Vowpal Wabbit, text", from_text)
    row(
        "… both on one core",
        timed(*ONE_CORE, *replay),
        "Vowpal Wabbit, text",
        vowpal_wabbit(rows, "-d", text, prefix=tuple(ONE_CORE)),
    )
    row("… on the AVX2 path", timed(*replay, TAULINE_SIMD="avx2"), "Vowpal Wabbit, text", from_text)
    workloads.write_protobuf(other, values)
    row(
        "… from protobuf batches",
        timed(TAULINE, "replay", other, *MODEL),
        "Vowpal Wabbit, its cache",
        vowpal_wabbit(rows, "-d", text, "--cache_file", scratch / "cache"),
    )

    against = "`replay` of the CSV rows", plain
    workloads.write_json_lines(other, values)
    row("… from JSON Lines", timed(TAULINE, "replay", other, *MODEL), *against)
    row("… with `--forecasts`", timed(*replay, "--forecasts", other), *against)
    row(
        "… with nine levels",
        timed(*replay, "--tau", ",".join(f"0.{k}" for k in range(1, 10))),
        *against,
    )
    row("`fit` of the file, three levels", timed(TAULINE, "fit", csv, *MODEL), *against)
    row("`send` to `serve`", median_of(lambda: send(csv)), *against)
    row(
        "… with `--state`",
        median_of(lambda: send(csv, "--state", tempfile.mkdtemp(dir=scratch))),
        *against,
    )
    workloads.write_csv(csv, values, keys=20)
    row("`replay` with a category of 20 levels", timed(*replay, "--x", "key"), *against)
    row("… with `--half-life 1m`", timed(*replay, "--time", "time", "--half-life", "1m"), *against)
    row(
        "… with `--window 1m --every 20s`",
        timed(*replay, "--time", "time", "--window", "1m", "--every", "20s"),
        *against,
    )
    row("… by 20 keys", timed(*replay, "--by", "key"), *against)
    workloads.write_csv(csv, values, keys=1000)
    row("… by 1,000 keys", timed(*replay, "--by", "key"), *against)


def main() -> None:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    version, cores = output(TAULINE, "--version").strip(), len(os.sched_getaffinity(0))
    print(f"{version} on {cores} cores of {processor}\n")
    print("| Work | tauline | Compared with | Its time | Ratio |\n|---|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        compare_commands(Path(sys.argv[1]), Path(scratch))
        compare_library(Path(sys.argv[1]), Path(scratch))


if __name__ == "__main__":
    main()
