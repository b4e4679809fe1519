"""Forecasts through the command, on simulated series with a known answer."""

import math
import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from harness import csv_rows, run, series

NEW_YORK = ("--time", "t", "--time-zone", "America/New_York")
BEFORE_SUMMER_TIME = 1_708_318_800  # 2024-02-19; clocks there change on 03-10.


def table(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows), ""]))
    return path


def forecasts(path, *flags):
    return csv_rows("replay", path, "--y", "y", *flags, "--forecasts", "-")


def local_hour(time):
    local = datetime.fromtimestamp(time, ZoneInfo("America/New_York"))
    return local.hour + local.minute / 60


def test_a_daily_job_is_foreseen_across_a_change_of_clocks(tmp_path):
    rng = random.Random(1)
    times = range(BEFORE_SUMMER_TIME, BEFORE_SUMMER_TIME + 23 * 86400, 900)
    levels = [500 if 4 <= local_hour(time) < 5 else 50 for time in times]
    rows = [(time, level + rng.gauss(0, 2)) for time, level in zip(times, levels)]
    written = forecasts(table(tmp_path / "a.csv", "t,y", rows), *NEW_YORK)
    assert [float(row["q0.5"]) for row in written[-288:]] == pytest.approx(levels[-288:], abs=40)


def test_a_cycle_follows_the_zone(tmp_path):
    times = range(BEFORE_SUMMER_TIME, BEFORE_SUMMER_TIME + 40 * 86400, 3600)
    rows = [(time, 7 + 3 * math.sin(local_hour(time) * math.pi / 12)) for time in times]
    path = table(tmp_path / "a.csv", "t,y", rows)
    [found] = series("replay", path, "--y", "y", "--x", "cycle(time,24h,1)", *NEW_YORK)
    assert found["least_squares"]["coefficients"] == pytest.approx([7, 3, 0], abs=1e-9)


def test_forecasts_of_counts_are_never_negative(tmp_path):
    rng = random.Random(1)
    rows = [(60 * i, max(0, round(rng.gauss(0, 30)))) for i in range(3000)]
    path = table(tmp_path / "a.csv", "t,y", rows)
    written = forecasts(path, "--time", "t", "--time-format", "s", "--x", "lag(y,1)")
    assert min(float(row["q0.1"] or 0) for row in written) == 0


def test_a_horizon_leaves_out_what_it_cannot_know(tmp_path):
    rows = [(BEFORE_SUMMER_TIME + 600 * i, i) for i in range(20)]
    written = forecasts(table(tmp_path / "a.csv", "t,y", rows), "--time", "t", "--horizon", "1h")
    assert [row["q0.5"] for row in written[:7]] == [""] * 6 + ["0"]
    assert {row["mean"] for row in written} == {""}


@pytest.mark.parametrize("flags", [("--horizon", "1h"), ("--x", "lag(y,1d)")])
def test_a_horizon_and_a_lag_by_time_need_time(tmp_path, flags):
    path = table(tmp_path / "a.csv", "y", [[1], [2]])
    assert "need --time" in run("replay", path, "--y", "y", *flags, status=1).stderr
