"""Finished files give the same windows in any order."""

import random
import subprocess

import pytest
from harness import MODEL, command, needs_plain_build, run, simulated, snapshots

WINDOWS = (*MODEL, "--time", "time", "--window", "10s")


def distinct_times(rows):
    rng = random.Random(2)
    return [
        f"{1704067200 + i / 4},/e{rng.randrange(3)},{rng.random():.4f},{rng.expovariate(1):.3f}\n"
        for i in range(rows)
    ]


def write(path, rows):
    path.write_text("time,endpoint,load,ms\n" + "".join(rows))
    return path


@pytest.mark.parametrize("verb", ["replay", "fit"])
@pytest.mark.parametrize("model", [WINDOWS, (*MODEL, "--time", "time", "--half-life", "5s")])
def test_any_order_gives_the_result_of_the_sorted_file(verb, model, tmp_path):
    rows = distinct_times(4000)
    shuffled = random.Random(1).sample(rows, len(rows))
    orders = {
        "newest first": [rows[::-1]],
        "shuffled": [shuffled],
        "rotated": [rows[3000:], rows[1000:3000], rows[:1000]],
        "two hosts": [rows[0::2], rows[1::2]],
    }
    wanted = snapshots(verb, write(tmp_path / "sorted.csv", rows), *model)
    for name, parts in orders.items():
        files = [write(tmp_path / f"{i}.csv", part) for i, part in enumerate(parts)]
        assert snapshots(verb, *files, *model) == wanted, name
    with write(tmp_path / "shuffled.csv", shuffled).open() as redirected:
        assert snapshots(verb, "-", *model, stdin=redirected) == wanted


def test_bad_records_keep_their_file_and_line_when_sorted(tmp_path):
    rows = distinct_times(1000)
    rows[10], rows[900], rows[901] = "1704067203,/e0,1,oops\n", "when,/e0,1,1\n", "1,2\n"
    new, old = write(tmp_path / "new.csv", rows[500:]), write(tmp_path / "old.csv", rows[:500])
    done = run("replay", new, old, *WINDOWS)
    for place in ("old.csv: line 12: 'ms' is 'oops'", "new.csv: line 402:", "new.csv: line 403:"):
        assert place in done.stderr
    assert "997 accepted, 3 rejected" in done.stdout


def test_a_given_lateness_is_kept(tmp_path):
    source = write(tmp_path / "in.csv", distinct_times(1000)[::-1])
    last = snapshots("replay", source, *WINDOWS, "--lateness", "10s")[-1]
    assert int(last["rejected_by_reason"]["late"]) > 800


@needs_plain_build
def test_sorting_takes_bounded_memory(tmp_path):
    source = simulated(tmp_path / "in.csv", 100_000)
    flags = ("--y", "ms", "--by", "endpoint", "--time", "time", "--window", "60s")
    done = subprocess.run(
        ["/usr/bin/time", "-f", "%M", *command("replay", *[source] * 50, *flags)],
        capture_output=True,
        text=True,
    )
    assert "5000000 accepted, 0 rejected" in done.stdout
    assert int(done.stderr) < 160_000
