import json
import os
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import (
    MAGIC,
    MODEL,
    ROOT,
    SHARED,
    command,
    connect,
    delimited,
    needs_shared,
    read_delimited,
    run,
    series,
    simulated,
    wait_for,
)


def batch(schema, *values):
    frame = schema.Frame()
    frame.batch.columns.add(name="y", numbers=values)
    return delimited(frame)


@needs_shared
def test_send_serve_and_watch_give_the_series_of_replay_on_real_data(serve):
    source = SHARED / "streams/vic_elec.csv"
    model = ("--y", "y", "--x", "temp,holiday,weekend,half_hour,lag48,lag336")
    server = serve(*model)
    run("send", source, "--to", server.ingest)
    assert server.snapshot()["series"] == series("replay", source, *model)


def test_netcat_can_feed_csv_and_json_lines(serve, tmp_path):
    source, server = simulated(tmp_path / "in.csv", 30_000), serve(*MODEL)
    netcat = ["nc", "-N", *server.ingest.split(":")]
    subprocess.run(netcat, stdin=source.open(), check=True, timeout=60)
    assert server.snapshot()["series"] == series("replay", source, *MODEL)
    subprocess.run(
        netcat, input=b'{"ms": 1, "load": 2, "endpoint": "/new"}', check=True, timeout=60
    )
    assert server.snapshot()["series"][-1]["key"] == {"endpoint": "/new"}


def test_a_record_split_across_reads_is_one_record(serve):
    server = serve("--y", "y")
    with connect(server.ingest) as producer:
        producer.sendall(b"y\n12")
        time.sleep(0.2)
        producer.sendall(b"3\n45\n")
        only = server.wait_until_accepted(2)["series"][0]
    assert (only["count"], only["min"], only["max"]) == ("2", 45, 123)


def test_a_client_written_from_the_schema_can_send_and_watch(serve, schema):
    server = serve("--y", "y", "--tau", "0.5", "--interval", "10ms")
    with connect(server.ingest) as producer, connect(server.snapshots) as subscriber:
        replies, published = producer.makefile("rb"), subscriber.makefile("rb")
        assert read_delimited(published, schema.Snapshot).accepted == 0
        producer.sendall(MAGIC + batch(schema, 3, float("nan"), 1, 2))
        assert read_delimited(replies, schema.Reply).welcome.columns == ["y"]
        reply = read_delimited(replies, schema.Reply)
        assert (reply.frames, reply.accepted, reply.rejections[0].line) == (1, 3, 2)
        found = wait_for(lambda: read_delimited(published, schema.Snapshot).series)
        assert found[0].quantiles[0].value == 2


@pytest.mark.parametrize(
    "bad, cause",
    [
        (MAGIC + b"\xff\xff\xff\xff\x0f", b"past the limit"),
        (MAGIC + b"\x03\xff\xff\xff", b"is not a tauline.v1.Frame"),
        (b"y\n" + b"1" * 2_000_000, b"longer than the limit"),
        (b"a,b\n" + b"1,2\n" * 30, b"the columns are 'a', 'b'"),
    ],
    ids=["oversized", "malformed", "long line", "unknown column"],
)
def test_bad_input_closes_that_connection_only(serve, bad, cause):
    server = serve("--y", "y")
    with connect(server.ingest) as good, connect(server.ingest) as offender:
        good.sendall(b"y\n1\n")
        offender.sendall(bad)
        assert cause in offender.makefile("rb").read()
        good.sendall(b"2\n")
        assert server.wait_until_accepted(2)["accepted"] == "2"


def test_send_reports_bad_records_and_fails_when_it_should(serve):
    server, strict = serve("--y", "y"), serve("--y", "y", "--strict")
    assert "line 3: 'y' is 'x'" in run("send", "-", "--to", server.ingest, input="y\n1\nx\n").stderr
    assert (
        "none of the 1" in run("send", "-", "--to", server.ingest, input="y\nx\n", status=1).stderr
    )
    assert (
        "'a', 'b'" in run("send", "-", "--to", server.ingest, input="a,b\n1,2\n", status=1).stderr
    )
    assert (
        "line 3" in run("send", "-", "--to", strict.ingest, input="y\n1\nx\n2\n", status=1).stderr
    )
    assert strict.snapshot()["accepted"] == "1"
    assert (
        "not the ingest address"
        in run("send", "-", "--to", server.snapshots, input="", status=1).stderr
    )
    assert "cannot listen" in run("serve", "--y", "y", "--ingest", server.ingest, status=1).stderr


def test_many_fast_producers_lose_nothing_beside_a_stalled_subscriber(serve, tmp_path, schema):
    server = serve(*MODEL, "--interval", "5ms")
    source = simulated(tmp_path / "in.csv", 40_000, keys=300)
    with socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        stalled.connect(("127.0.0.1", int(server.snapshots.split(":")[1])))
        watchers = [connect(server.snapshots) for _ in range(20)]
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: run("send", source, "--anew", "--to", server.ingest), range(8)))
        assert server.snapshot()["accepted"] == "320000"
        backlog, stale = stalled.makefile("rb"), 0
        while (snapshot := read_delimited(backlog, schema.Snapshot)).accepted < 320_000:
            stale += bool(snapshot.series)
        assert stale <= 3
        for watcher in watchers:
            watcher.close()


def test_sigterm_drains_and_publishes_a_last_snapshot(serve, tmp_path):
    server = serve("--y", "y", "--interval", "1h", "--save", tmp_path / "state")
    watch = command("watch", "--from", server.snapshots, "--output", "json")
    with subprocess.Popen(watch, stdout=subprocess.PIPE, text=True) as watcher:
        assert json.loads(watcher.stdout.readline())["accepted"] == "0"
        with connect(server.ingest) as producer:
            producer.sendall(b"y\n" + b"1\n" * 300_000 + b"99")
            assert server.stop() == 0
        last = json.loads(watcher.stdout.readline())
    assert watcher.returncode == 0 and last["last"] and last["accepted"] == "300000"
    assert series("merge", tmp_path / "state") == last["series"]


def test_windows_on_arrival_time_empty_when_idle_and_replay_from_the_log(serve, tmp_path):
    server = serve("--y", "y", "--window", "200ms", "--state", tmp_path / "state")
    run("send", "-", "--to", server.ingest, input="y\n5\n")
    wait_for(lambda: [window["count"] for window in server.snapshot()["series"]] == ["0", "0"])
    assert not server.snapshot()["series"][0]["quantiles"]
    (window,) = series("replay", tmp_path / "state")
    assert window["max"] == 5 and window["window"]["start"].startswith(time.strftime("%Y"))


def test_send_paces_by_the_time_column_of_the_server(serve):
    server, start = serve("--y", "y", "--time", "t"), time.monotonic()
    run(
        "send",
        "-",
        "--to",
        server.ingest,
        "--speed",
        "60x",
        input="t,y\n0,1\n0,1\n4000000000,1\n15,1\n30,1\n",
    )
    assert time.monotonic() - start >= 0.5 and server.snapshot()["accepted"] == "5"


def test_the_python_client_of_the_manual_works(serve, schema):
    server = serve("--y", "y", "--by", "k", "--tau", "0.5")
    run("send", "-", "--to", server.ingest, input="y,k\n4,a\n")
    client = [sys.executable, ROOT / "docs/examples/watch.py", *server.snapshots.split(":")]
    classes = {"PYTHONPATH": Path(schema.__file__).parents[2]}
    assert subprocess.check_output(client, env=classes) == b"{'k': 'a'} {0.5: 4.0}\n"


def test_the_systemd_unit_keeps_a_state_folder_or_runs_a_worker(serve, brokers, tmp_path):
    unit = (ROOT / "tools/package/tauline.service").read_text().replace("%S", str(tmp_path))
    env = os.environ | dict(re.findall(r"^Environment=(\w+)=(.*)", unit, re.MULTILINE))
    assert "\nExecStart=/usr/bin/tauline serve $TAULINE_FLAGS\n" in unit
    assert serve("--y", "y", "--nats", brokers.urls, "--partitions", 1, env=env).stop() == 0
    assert not (tmp_path / "tauline").exists()
    assert serve("--y", "y", "--retain", "1GB", env=env).stop() == 0
    assert (tmp_path / "tauline/checkpoint").exists()


def test_the_default_addresses_are_on_loopback():
    assert run("serve", "--help").stdout.count("[127.0.0.1:741") == 2
