"""The estimators in one process, from Google Benchmark, and quantreg beside the exact fit."""

import json

from timing import Bench, heading, output, row
from workloads import ROOT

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


def run(bench: Bench) -> None:
    peers, scratch = bench.peers, bench.scratch
    heading("Library")
    printed = output(
        ROOT / "build/bench/tauline_bench",
        "--benchmark_format=json",
        "--benchmark_min_time=0.1",
        "--benchmark_repetitions=3",
        TAULINE_BENCH_EXPORT=str(scratch),
    )
    runs = {
        entry["run_name"]: entry
        for entry in json.loads(printed)["benchmarks"]
        if entry["name"].endswith("_median")
    }
    took = {
        name: entry["real_time"] * {"ns": 1e-9, "ms": 1e-3}[entry["time_unit"]]
        for name, entry in runs.items()
    }
    row(
        "Parsing alone, 1,000,000 CSV rows",
        took["parse_csv"],
        "fast_float on each number",
        took["parse_fast_float"],
    )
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
