"""`compare`, on simulated logs whose true ratio is known."""

import json
import math
import random

import pytest
from harness import run, series, snapshots

LOAD = ("--y", "ms", "--x", "load")
MEDIAN = ("--tau", "0.5")


def write(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return path


def requests(seed, size, low=0.1, high=0.7, factor=1.0, correlation=0.8):
    """Yield (load, ms), where ms is 20 / (1 - load) times correlated lognormal noise."""
    rng, noise = random.Random(seed), 0.0
    for i in range(size):
        load = low + (high - low) * (0.5 + 0.5 * math.sin(20 * i / size))
        noise = correlation * noise + math.sqrt(1 - correlation**2) * rng.gauss(0, 1)
        yield load, factor * 20 / (1 - load) * math.exp(0.3 * noise)


def compared(*arguments, **options):
    [comparison] = snapshots("compare", *arguments, **options)
    return comparison


def first_level(*arguments):
    return compared(*arguments)["series"][0]["levels"][0]


def saved(log, *model):
    run("replay", log, *model, "--save", log.with_suffix(".state"))
    return log.with_suffix(".state")


@pytest.fixture
def logs(tmp_path):
    """The second is busier, and 30% slower at equal load."""
    return (
        write(tmp_path / "a.csv", "load,ms", requests(1, 12_000)),
        write(tmp_path / "b.csv", "load,ms", requests(2, 12_000, 0.3, 0.85, 1.3)),
    )


def test_either_side_may_be_a_log_or_a_state(logs):
    states = [saved(log, *LOAD) for log in logs]
    for arguments in [(*logs, *LOAD), states, (states[0], logs[1]), (logs[0], states[1], *LOAD)]:
        [found] = compared(*arguments)["series"]
        assert found["key"] == {} and 0.5 < found["before_overlap"] < 0.7
        assert [level["tau"] for level in found["levels"]] == [0.1, 0.5, 0.9]
        for level in found["levels"]:
            assert 1.1 < level["simultaneous_lower"] < 1.3 < level["simultaneous_upper"] < 1.55
            assert level["verdict"] == "HIGHER"
    assert first_level(*states, "--tau", "0.75")["tau"] == 0.75


def test_without_predictors_it_is_the_ratio_of_sample_quantiles(logs):
    model = ("--y", "ms", *MEDIAN)
    before, after = (series("fit", log, *model)[0]["quantiles"][0]["value"] for log in logs)
    from_logs = first_level(*logs, *model)
    assert from_logs["ratio"] == pytest.approx(after / before)
    from_states = first_level(*(saved(log, *model) for log in logs))
    for field in ("ratio", "lower", "upper"):
        assert from_states[field] == pytest.approx(from_logs[field], rel=0.01)


def test_the_gate_sets_the_exit_status(logs):
    failed = run("compare", *logs, *LOAD, "--fail-above", 1.1, status=3)
    assert failed.stdout.count("FAILED") == 3 and "exceeded in 3 of 3" in failed.stderr
    assert not compared(*logs, *LOAD, "--fail-above", 1.4)["failed"]
    run("compare", *reversed(logs), *LOAD, "--fail-above", 1)


@pytest.mark.parametrize("model", [LOAD, ("--y", "ms")])
def test_one_change_among_many_keys_leads_the_table_and_alone_fails(model, tmp_path):
    def log(name, seed, slow):
        rows = (
            (f"/e{key}", *row)
            for key in range(200)
            for row in requests(seed + key, 400, factor=3 if key == slow else 1, correlation=0.4)
        )
        return write(tmp_path / name, "path,load,ms", rows)

    arguments = (log("a.csv", 0, None), log("b.csv", 1000, 77), *model, *MEDIAN, "--by", "path")
    found = compared(*arguments, "--fail-above", 1, "--threads", 1, status=3)
    assert [s["key"]["path"] for s in found["series"] if s["levels"][0]["failed"]] == ["/e77"]
    assert found == compared(*arguments, "--fail-above", 1, "--threads", 4, status=3)
    assert run("compare", *arguments).stdout.splitlines()[3].split()[:2] == ["higher", "/e77"]


@pytest.mark.parametrize("rare_labels", [0, 150])
def test_categories_match_by_name(rare_labels, tmp_path):
    def log(name, seed, costs, shares, factor):
        rng, labels = random.Random(seed), list(costs)
        rare = [f"r{k}" for k in range(rare_labels)]
        costs |= {label: 1 + k for k, label in enumerate(rare)}
        rng.shuffle(rare)
        drawn = labels + 10 * rare + rng.choices(labels, shares, k=3000)
        rows = ((job, factor * costs[job] * rng.lognormvariate(0, 0.1)) for job in drawn)
        return write(tmp_path / name, "job,ms", rows)

    before = log("a.csv", 1, {"old": 500, "page": 10, "export": 100}, [1, 8, 1], 1)
    after = log("b.csv", 2, {"export": 100, "new": 1, "page": 10}, [7, 1, 2], 1.2)
    level = first_level(before, after, "--y", "ms", "--x", "job", *MEDIAN)
    assert 1.16 < level["lower"] < level["upper"] < 1.24


@pytest.mark.parametrize("model", [LOAD, ("--y", "ms")])
def test_a_quantile_that_is_not_positive_gives_a_difference(model, tmp_path):
    def log(name, seed, shift):
        rng = random.Random(seed)
        rows = ((rng.random(), rng.gauss(shift, 1)) for _ in range(4000))
        return write(tmp_path / name, "load,ms", rows)

    arguments = (log("a.csv", 1, 0), log("b.csv", 2, 0.5), *model, "--tau", "0.1,0.9")
    low, high = compared(*arguments, "--fail-above", 2, status=3)["series"][0]["levels"]
    assert "ratio" not in low and low["difference"]["value"] == pytest.approx(0.5, abs=0.12)
    assert high["ratio"] == pytest.approx(1.7816 / 1.2816, abs=0.12)
    assert (low["failed"], high["failed"]) == (True, False)


@pytest.mark.parametrize("value", [0, 5])
def test_a_constant_has_not_changed(value, tmp_path):
    log = write(tmp_path / "a.csv", "load,ms", ((load, value) for load, _ in requests(1, 500)))
    level = first_level(log, log, *LOAD, "--fail-above", 1)
    found = level.get("difference", level)
    assert found["lower"] == found["upper"] == (1 if value else 0)


def test_keys_that_cannot_be_compared_say_why(tmp_path):
    def log(name, keys):
        rows = ((key, *row) for key, found in keys.items() for row in found)
        return write(tmp_path / name, "path,load,ms", rows)

    before = {"apart": requests(1, 300, 0.1, 0.3), "few": requests(2, 3), "gone": requests(3, 99)}
    after = {"apart": requests(4, 300, 0.5, 0.7), "few": requests(5, 4), "\x1b[2J": requests(6, 9)}
    arguments = (log("a.csv", before), log("b.csv", after), *LOAD, "--by", "path")
    levels = [found["levels"][0] for found in compared(*arguments)["series"]]
    verdicts = [level["verdict"] for level in levels]
    assert verdicts == ["ONLY_AFTER", "NO_OVERLAP", "TOO_FEW_RECORDS", "ONLY_BEFORE"]
    assert not any("ratio" in level for level in levels)
    gated = run("compare", *arguments, "--fail-above", 1.1, status=1)
    assert "no key and level could be compared" in gated.stderr and "\x1b" not in gated.stdout


def test_bad_input_is_refused_by_name(logs, tmp_path):
    state = saved(logs[0], *LOAD)
    texts = write(tmp_path / "texts.csv", "load,ms", [("low", 1), ("high", 2)])
    for arguments, status, message in [
        (logs, 2, "--y"),
        ((logs[0], *LOAD), 2, "AFTER"),
        (("-", "-", *LOAD), 2, "standard input"),
        ((*logs, *LOAD, "--fail-above", 0), 2, "--fail-above"),
        ((*logs, *LOAD, "--window", "1m"), 2, "each side whole"),
        ((logs[0], tmp_path / "none.state"), 1, "none.state"),
        ((logs[0], write(tmp_path / "empty.csv", "load,ms", []), *LOAD), 1, "empty.csv"),
        ((state, logs[1], "--y", "ms"), 1, "a.state: the models differ"),
        ((state, texts), 1, "is a category in one"),
    ]:
        assert message in run("compare", *arguments, status=status).stderr


@pytest.mark.parametrize("model", [LOAD, ("--y", "ms")])
def test_robust_errors_survive_save_and_resume(model, tmp_path):
    rows = list(requests(1, 20_000))
    whole, first, rest = (
        write(tmp_path / f"{k}.csv", "load,ms", part)
        for k, part in enumerate([rows, rows[:9_001], rows[9_001:]])
    )
    resumed = series("replay", rest, "--resume", saved(first, *model))
    assert json.dumps(resumed) == json.dumps(series("replay", whole, *model))
