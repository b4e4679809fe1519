"""Commands that read files, timed whole."""

import functools
import subprocess
from collections.abc import Callable
from pathlib import Path

import workloads
from timing import MODEL, ONE_CORE, TAULINE, Bench, Timer, command, compare, heading, output

# It prints its own seconds, so that starting the interpreter is not held against the peer.
VOWPAL_WABBIT = """
import sys, time, vowpalwabbit
start = time.perf_counter()
learner = vowpalwabbit.Workspace(
    arg_list=["--quiet", "--loss_function", "quantile", "--quantile_tau", "0.9", *sys.argv[2:]])
assert learner.get_weighted_examples() == int(sys.argv[1])
learner.finish()
print(time.perf_counter() - start)
"""
PLAIN = "`replay` of the CSV rows"


def replay(source: Path, *flags: object, prefix: tuple[str, ...] = (), **environment: str) -> Timer:
    return command(*prefix, TAULINE, "replay", source, *MODEL, *flags, **environment)


def against_peer(bench: Bench) -> None:
    def vowpal_wabbit(rows: int, *flags: object, prefix: tuple[str, ...] = ()) -> Timer:
        text = bench.file(workloads.write_vowpal_wabbit, rows)
        python = bench.peers / "bin/python"
        return lambda: float(output(*prefix, python, "-c", VOWPAL_WABBIT, rows, "-d", text, *flags))

    def at_its_best(rows: int, *flags: object) -> Timer:
        # Its two threads often do worse on two cores than on one.
        both, one = vowpal_wabbit(rows, *flags), vowpal_wabbit(rows, *flags, prefix=ONE_CORE)
        return lambda: min(both(), one())

    heading("Replay")
    peer = "Vowpal Wabbit, text"
    for rows in (100_000, 1_000_000):
        csv = bench.file(workloads.write_csv, rows)
        compare(f"{rows:,} CSV rows", replay(csv), peer, at_its_best(rows))
    curved = bench.file(workloads.write_curved_csv, rows)
    compare("… with a non-linear y", replay(curved), peer, at_its_best(rows))
    compare("… on the AVX2 path", replay(csv, TAULINE_SIMD="avx2"), peer, at_its_best(rows))
    compare(
        "… on one core", replay(csv, prefix=ONE_CORE), peer, vowpal_wabbit(rows, prefix=ONE_CORE)
    )
    compare(
        "… from protobuf batches",
        replay(bench.file(workloads.write_protobuf, rows)),
        "Vowpal Wabbit, its cache",
        at_its_best(rows, "--cache_file", bench.scratch / "cache"),
    )
    spellings: list[tuple[str, Callable[..., None], list[str]]] = [
        ("with 17 digits", workloads.write_long_csv, []),
        ("from JSON Lines", workloads.write_json_lines, []),
        ("from line protocol", workloads.write_line_protocol, ["--format", "influx"]),
    ]
    for name, write, flags in spellings:
        other = bench.file(write, rows)
        share = other.stat().st_size / csv.stat().st_size
        compare(f"… {name}", replay(other, *flags), "CSV, byte for byte", replay(csv), share)
    nine = ",".join(f"0.{k}" for k in range(1, 10))
    compare("… with nine levels", replay(csv, "--tau", nine), "Three levels", replay(csv))
    for keys, copies in [(20, 1), (100, 5), (1000, 1)]:
        keyed = [bench.file(workloads.write_keyed_csv, rows, keys, seed) for seed in range(copies)]
        words = [TAULINE, "replay", *keyed, *MODEL, "--by", "key"]
        compare(
            f"{copies * rows:,} CSV rows by {keys:,} keys",
            command(*words),
            "One core",
            command(*ONE_CORE, *words),
        )


def peak_megabytes(*words: object) -> float:
    timed = ["/usr/bin/time", "--format=%M", TAULINE, *map(str, words)]
    found = subprocess.run(timed, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return int(found.stderr.split()[-1]) * 1024 / 1e6


def features(bench: Bench) -> None:
    heading("Features")
    rows = 1_000_000
    csv, keyed = bench.file(workloads.write_csv, rows), bench.file(
        workloads.write_keyed_csv, rows, 20
    )
    against = functools.partial(compare, peer=PLAIN, theirs=replay(csv))
    compare(
        "100 rows",
        replay(bench.file(workloads.write_csv, 100)),
        "`--version`",
        command(TAULINE, "--version"),
    )
    against("`--forecasts`", replay(csv, "--forecasts", "/dev/null"))
    against("A category of 20 values", replay(keyed, "--x", "key"))
    against("Two lags", replay(csv, "--x", "lag(y,1),lag(y,24)"))
    against("`--half-life 1m`", replay(keyed, "--time", "time", "--half-life", "1m"))
    against(
        "`--window 1m --every 20s`",
        replay(keyed, "--time", "time", "--window", "1m", "--every", "20s"),
    )
    against("1 predictor", command(TAULINE, "replay", csv, "--y", "y", "--x", "x0"))
    wide = bench.file(workloads.write_csv, rows // 10, 100)
    against("100 predictors, 100,000 rows", command(TAULINE, "replay", wide, *workloads.model(100)))
    against("`fit`, three levels", command(TAULINE, "fit", csv, *MODEL))

    state, many = bench.scratch / "state", bench.file(workloads.write_keyed_csv, rows, 1000)
    against("1,000 keys", replay(many, "--by", "key"))
    compare(
        "… and `--save`",
        replay(many, "--by", "key", "--save", state),
        "Without",
        replay(many, "--by", "key"),
    )
    compare(
        "`merge` of two such states",
        command(TAULINE, "merge", state, state),
        "`replay` of one",
        replay(many, "--by", "key"),
    )

    print("\n### Growth\n\n| Work | Time | Peak memory | Ten times that | Time | Peak memory |")
    print("|---|--:|--:|---|--:|--:|")
    by_key = [*MODEL, "--by", "key"]
    hundreds = bench.file(workloads.write_keyed_csv, rows, 10_000)
    tenths = [bench.file(workloads.write_keyed_csv, rows, 100_000, seed) for seed in range(10)]
    for work, small, grown, large in [
        (
            "`replay`, 1,000,000 rows",
            ["replay", csv, *MODEL],
            "Rows",
            ["replay", *[csv] * 10, *MODEL],
        ),
        ("`fit`, 1,000,000 rows", ["fit", csv, *MODEL], "Rows", ["fit", *[csv] * 10, *MODEL]),
        (
            "10,000 keys of 100 records",
            ["replay", hundreds, *by_key],
            "Keys",
            ["replay", *tenths, *by_key],
        ),
    ]:
        cells = [
            f"{command(TAULINE, *words)():.2f} s | {peak_megabytes(*words):,.0f} MB"
            for words in (small, large)
        ]
        print(f"| {work} | {cells[0]} | {grown} | {cells[1]} |", flush=True)
