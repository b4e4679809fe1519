"""Times, JSON and compressed files, through the command."""

import gzip
import json
import subprocess
import time

import influxdb
import pytest
import statsd
from harness import ask, csv_rows, run, series, snapshots

NEW_YEAR = 1704067200


def times(text, *flags):
    flags = ("--y", "y", "--time", "t", *flags, "--forecasts", "-")
    return [row["time"][:19] for row in csv_rows("replay", "-", *flags, input=text)]


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    "flag, value, cause",
    [("--time-format", "%Y-%Q", "'%Q' is not"), ("--time-zone", "Paris", "'Paris' is not")],
)
def test_a_bad_format_or_zone_is_refused_at_the_start(flag, value, cause):
    assert f"{flag}: {cause}" in run("replay", "-", "--y", "y", flag, value, status=2).stderr


def test_the_repeated_hour_is_replayed_from_the_record_log(web, tmp_path):
    flags = ("--y", "y", "--time", "t", "--window", "1h", "--time-zone", "America/New_York")
    server = web(*flags, "--state", tmp_path / "state")
    rows = [f"2024-11-03 0{hour}:{minute:02},1\n" for hour in (0, 1, 1, 2) for minute in range(60)]
    assert ask(server.http, "/v1/records", "t,y\n" + "".join(rows))["accepted"] == "240"
    assert server.stop() == 0
    found = [s for snapshot in snapshots("replay", tmp_path / "state") for s in snapshot["series"]]
    hours = {s["window"]["start"][11:13]: s["count"] for s in found}
    assert hours == {"04": "60", "05": "60", "06": "60", "07": "60"}


def test_syslog_times_cross_new_year():
    spelled = [time.strftime("%b %e %T", time.gmtime(NEW_YEAR + s)) for s in (-1, 0)]
    last, first = times("t,y\n" + "".join(f"{text},1\n" for text in spelled))
    assert (last[4:], first[4:]) == ("-12-31T23:59:59", "-01-01T00:00:00")
    assert int(first[:4]) == int(last[:4]) + 1


def test_a_date_column_is_a_numeric_predictor():
    text = "made,y\n" + "".join(f"2024-01-{day:02}T00:00:00Z,{864 * day}\n" for day in range(1, 30))
    (found,) = series("replay", "-", "--y", "y", "--x", "made", input=text)
    assert found["least_squares"]["coefficients"][1] == pytest.approx(0.01)


@pytest.mark.parametrize("indent", [None, 0, 2, "\t"])
def test_a_json_array_of_any_size(indent):
    records = [{"id": 2**127, "http": {"ms": i}, "spans": [{"a": 1}]} for i in range(20_000)]
    (found,) = series("replay", "-", "--y", "http.ms", input=json.dumps(records, indent=indent))
    assert (found["count"], found["max"]) == ("20000", 19_999)


@pytest.mark.parametrize("compress", [gzip.compress, zstd])
def test_padding_is_skipped_but_other_trailing_bytes_are_not(tmp_path, compress):
    path = tmp_path / "padded"
    path.write_bytes(compress(b"y\n1\n") + bytes(600_000) + compress(b"2\n") + b"\0\0\n")
    assert series("replay", path, "--y", "y")[0]["count"] == "2"
    path.write_bytes(compress(b"y\n1\n") + b"2\n")
    assert "followed by bytes that are neither" in run("replay", path, "--y", "y", status=1).stderr


def test_awkward_texts_from_the_influxdb_client(web):
    server = web("--y", "ms", "--by", "path")
    host, port = server.http.split(":")
    paths = ["C:\\temp", "\\\\host\\share", "a\\,b c", "end\\"]
    fields = {"ms": 2.5, "trace": 'one\nm,path=forged ms=1 "\\'}
    points = [{"measurement": "m", "tags": {"path": p, "ms": "x"}, "fields": fields} for p in paths]
    assert influxdb.InfluxDBClient(host, int(port), database="any").write_points(points)
    found = server.snapshot()["series"]
    assert {s["key"]["path"]: s["max"] for s in found} == dict.fromkeys(paths, 2.5)


def test_telegraf_tags_from_the_statsd_client(serve):
    server = serve("--y", "value", "--by", "metric,region", "--statsd", ":0")
    host, port = server.statsd.split(":")
    statsd.StatsClient(host, int(port)).timing("latency,service=pay,region=us-west", 12)
    (found,) = server.wait_until_accepted(1)["series"]
    assert (found["key"], found["max"]) == ({"metric": "latency", "region": "us-west"}, 12)
