"""`predict` and /v1/predict, on a simulated queue whose true quantiles are known."""

import math
import random
from statistics import NormalDist

import pytest
from harness import ask, csv_rows, run, snapshots

MODEL = ("--y", "ms", "--x", "load", "--tau", "0.5,0.9")
QUESTIONS = "load\n0.2\n0.5\n0.9\n"


def latency(load, score):
    return 20 / (1 - 0.9 * load) * math.exp(0.3 * score)


def queue(path, rows=6000, seed=0):
    """The load rises and falls, so that the last records are unlike the rest."""
    rng = random.Random(seed)
    loads = [abs(i / 1000 % 2 - 1) for i in range(rows)]
    lines = [f"{load:.4f},{latency(load, rng.gauss(0, 1)):.3f}\n" for load in loads]
    path.write_text("load,ms\n" + "".join(lines))
    return path


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    log = queue(tmp_path_factory.mktemp("queue") / "log.csv")
    run("replay", log, *MODEL, "--save", log.with_suffix(".state"))
    return log.with_suffix(".state")


def assert_true_curve(state):
    for load, answer in zip((0.2, 0.5, 0.9), csv_rows("predict", state, "-", input=QUESTIONS)):
        for tau in (0.5, 0.9):
            truth = latency(load, NormalDist().inv_cdf(tau))
            assert float(answer[f"q{tau}"]) == pytest.approx(truth, 0.07)
        assert (answer["extrapolated"], answer["mean"]) == ("false", "")


def test_a_replay_a_fit_and_a_merge_all_give_the_curve(state, tmp_path):
    assert_true_curve(state)
    run("fit", state.with_suffix(".csv"), *MODEL, "--save", tmp_path / "fit")
    assert_true_curve(tmp_path / "fit")
    run("replay", queue(tmp_path / "few.csv", 500, 1), *MODEL, "--save", tmp_path / "few")
    run("merge", tmp_path / "few", state, "--save", tmp_path / "merged")
    assert_true_curve(tmp_path / "merged")


def test_forecasts_build_on_the_curve_however_the_records_come(tmp_path):
    rng = random.Random(1)
    loads = [rng.random() for _ in range(4000)]
    lines = [f"{load:.4f},{latency(load, rng.gauss(0, 1)):.3f}\n" for load in loads]
    logs = [tmp_path / f"{name}.csv" for name in ("all", "first", "rest")]
    for log, part in zip(logs, (lines, lines[:1700], lines[1700:])):
        log.write_text("load,ms\n" + "".join(part))
    whole, first, resumed = (log.with_suffix(".state") for log in logs)
    run("replay", logs[0], *MODEL, "--threads", 1, "--save", whole)
    run("replay", logs[1], *MODEL, "--threads", 3, "--save", first)
    run("replay", logs[2], "--resume", first, "--save", resumed)
    for flags in ([], ["--next"]):
        answers = csv_rows("predict", whole, "-", *flags, input=QUESTIONS)
        assert answers == csv_rows("predict", resumed, "-", *flags, input=QUESTIONS)
        medians = [float(answer["q0.5"]) for answer in answers]
        assert medians == pytest.approx([latency(load, 0) for load in (0.2, 0.5, 0.9)], 0.1)


def test_questions_are_judged_and_marked_beyond_the_data(state):
    answers = csv_rows("predict", state, "-", input="load,ms\n0.5,36\n0.5,90\n0.5,\n3,50\n")
    assert [answer["outside"] for answer in answers[:3]] == ["", "above", ""]
    assert [answer["extrapolated"] for answer in answers] == ["false"] * 3 + ["true"]


def test_the_curve_and_the_load_at_a_limit(state):
    points = csv_rows("predict", state, "--curve", "load")
    held = [
        float(p["q0.5_lower"]) <= latency(float(p["load"]), 0) <= float(p["q0.5_upper"])
        for p in points
    ]
    assert sum(held) >= 0.85 * len(held) > 10
    median, _ = csv_rows("predict", state, "--curve", "load", "--limit", 80)
    assert 0.78 < float(median["lower"]) < (1 - 20 / 80) / 0.9 < float(median["upper"]) < 0.89
    never = csv_rows("predict", state, "--curve", "load", "--limit", 1e6)
    assert [crossing["load"] for crossing in never] == ["", ""]
    assert "not a numeric predictor" in run("predict", state, "--curve", "ms", status=2).stderr


@pytest.mark.parametrize("lag", ["2", "2m"])
def test_lags_come_from_the_rows_of_the_questions(tmp_path, lag):
    rng = random.Random(2)
    a = [rng.randrange(100) for _ in range(300)]
    rows = [f"{1704067200 + 60 * i},{a[i]},{3 * a[i - 2]}\n" for i in range(300)]
    model = ("--y", "y", "--x", f"lag(a,{lag})", "--time", "t", "--save", tmp_path / "state")
    run("replay", "-", *model, input="t,a,y\n" + "".join(rows[:290]))
    answers = csv_rows("predict", tmp_path / "state", "-", input="t,a,y\n" + "".join(rows[290:]))
    assert [float(one["q0.5"]) for one in answers] == pytest.approx([3 * v for v in a[288:298]])


def test_a_server_gives_the_answers_of_its_state(state, web):
    server = web(*MODEL)
    run("send", state.with_suffix(".csv"), "--to", server.ingest)
    for query, flags in [
        ("", []),
        ("?next", ["--next"]),
        ("?curve=load&limit=80", ["--curve", "load", "--limit", 80]),
    ]:
        expected = snapshots("predict", state, "-", *flags, input=QUESTIONS)
        assert ask(server.http, "/v1/predict" + query, QUESTIONS)["predictions"] == expected
    assert "nxet" in ask(server.http, "/v1/predict?nxet", QUESTIONS, status=400)["error"]
