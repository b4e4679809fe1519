"""Checks against answers from elsewhere, on data sets that are not shipped."""

import csv
import json
import math
import subprocess
import sys

import pytest
from harness import ENGEL, SHARED, TAULINE, needs_shared, run, series, snapshots

TAUS = (0.1, 0.5, 0.9, 0.99)
STREAMS = sorted((SHARED / "streams").glob("*.csv")) or [ENGEL]
# The correct digits that R's lm gets.
LM_DIGITS = {
    "Norris": 12.3,
    "Pontius": 12.0,
    "Longley": 12.9,
    "Filip": 7.3,
    "Wampler1": 9.3,
    "Wampler2": 13.8,
    "Wampler3": 9.5,
    "Wampler4": 8.1,
    "Wampler5": 6.1,
    "NoInt1": 14.7,
    "NoInt2": 15.4,
}
QUANTREG = """
d <- as.matrix(read.csv(commandArgs(TRUE)[1])); x <- cbind(1, scale(d[, -1]))
for (tau in c(0.1, 0.5, 0.9, 0.99)) {
  fit <- if (nrow(x) < 20000) quantreg::rq.fit.br(x, d[, 1], tau)
         else quantreg::rq.fit.fnb(x, d[, 1], tau, eps = 1e-10)
  cat(sprintf("%.17g\\n", sum(fit$residuals * (tau - (fit$residuals < 0)))))
}"""


def model_of(path):
    return "--y", "y", "--x", path.open().readline().strip().split(",", 1)[1]


def levels_of(*arguments):
    return series(*arguments, "--tau", ",".join(map(str, TAUS)))[0]["quantile_regressions"]


def loss_of(path, level):
    intercept, *slopes = level["coefficients"]
    residuals = (
        float(y) - math.fsum([intercept, *(b * float(v) for b, v in zip(slopes, x, strict=True))])
        for y, *x in list(csv.reader(path.open()))[1:]
    )
    return math.fsum(r * (level["tau"] - (r < 0)) for r in residuals)


@pytest.mark.parametrize("path", STREAMS, ids=lambda path: path.stem)
def test_fit_agrees_with_quantreg(path):
    theirs = subprocess.run(
        ["Rscript", "-e", QUANTREG, path], capture_output=True, check=True
    ).stdout
    for level, objective in zip(
        levels_of("fit", path, *model_of(path)), theirs.split(), strict=True
    ):
        assert level["converged"] and level["standard_errors"]
        assert level["objective"] == pytest.approx(float(objective), rel=1e-9)
        assert loss_of(path, level) == pytest.approx(float(objective), rel=1e-9)


@pytest.mark.parametrize("path", STREAMS, ids=lambda path: path.stem)
def test_merged_thirds_come_near_the_exact_fit(path, tmp_path):
    header, *rows = path.read_text().splitlines(keepends=True)
    for k in range(3):
        part = header + "".join(rows[k * len(rows) // 3 : (k + 1) * len(rows) // 3])
        levels_flag = ("--tau", ",".join(map(str, TAUS)))
        run("replay", "-", *model_of(path), *levels_flag, "--save", tmp_path / f"{k}", input=part)
    merged = series("merge", *(tmp_path / f"{k}" for k in range(3)))[0]["quantile_regressions"]
    ratios = [
        loss_of(path, level) / exact["objective"]
        for level, exact in zip(merged, levels_of("fit", path, *model_of(path)))
    ]
    print(path.stem, ratios)
    assert math.prod(ratios) ** (1 / len(ratios)) < 1.01 and max(ratios) < 1.03


@needs_shared
@pytest.mark.parametrize("name", LM_DIGITS)
def test_least_squares_is_within_a_digit_of_lm(name):
    path, certified = (
        SHARED / f"nist/{name}.csv",
        json.loads((SHARED / "nist/certified.json").read_text())[name],
    )
    flags = () if certified["intercept"] else ("--no-intercept",)
    fit = series("replay", path, *model_of(path), *flags)[0]["least_squares"]
    pairs = zip(fit["coefficients"], map(float, certified["estimate"]), strict=True)
    digits = -math.log10(max(1e-16, *(abs(found / truth - 1) for found, truth in pairs)))
    print(name, round(digits, 1))
    assert digits >= LM_DIGITS[name] - 1
    assert fit["standard_errors"] == pytest.approx(
        [float(e) for e in certified["std_error"]], rel=1e-6, abs=1e-8
    )
    assert fit["r_squared"] == pytest.approx(float(certified["r_squared"]), rel=1e-8)


@needs_shared
def test_the_scorecard_holds():
    done = subprocess.run(
        [sys.executable, SHARED.parent / "scorecard.py", TAULINE], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


@needs_shared
@pytest.mark.parametrize(
    "name, flags, accepted, term",
    [
        (
            "pollution",
            "--y pm2.5 --x lag(pm2.5,1),DEWP,TEMP,cbwd,cycle(hour,24)",
            41_757,
            "cbwd=NE",
        ),
        (
            "housing",
            "--y median_house_value --x log(median_income),total_bedrooms,ocean_proximity",
            20_433,
            "ocean_proximity=<1H OCEAN",
        ),
        (
            "bike_train",
            "--y count --time datetime --x temp,temp^2,cat(weather),workingday:cycle(time,24h)",
            10_886,
            "weather=4",
        ),
        (
            "ec2_network_in_257a54",
            "--y value --x lag(value,12),cycle(timestamp,1d)",
            4032,
            "lag(value,12)",
        ),
    ],
)
@pytest.mark.parametrize("verb", ["replay", "fit"])
def test_published_files_work_as_they_are(verb, name, flags, accepted, term):
    snapshot = snapshots(verb, SHARED / f"raw/{name}.csv", *flags.split())[0]
    assert int(snapshot["accepted"]) == accepted and term in snapshot["series"][0]["terms"]
    for level in snapshot["series"][0]["quantile_regressions"]:
        assert level["converged"] and abs(level.get("coverage", level["tau"]) - level["tau"]) < 0.01
