"""Line protocol and StatsD, from the clients that people use."""

import gzip
import socket

import influxdb
import pytest
import statsd
from harness import ask, run, series

AWKWARD = "a b,c=d\\"


def host_and_port(address):
    host, port = address.split(":")
    return host, int(port)


@pytest.mark.parametrize("compress", [False, True])
def test_the_influxdb_client_can_write(web, tmp_path, compress):
    model = (
        "--y",
        "ms",
        "--x",
        "net load,note",
        "--by",
        "end point",
        "--time",
        "time",
        "--window",
        "1h",
    )
    server = web(*model, "--measurement", "web hits", "--state", tmp_path / "state")
    client = influxdb.InfluxDBClient(*host_and_port(server.http), database="any", gzip=compress)
    points = [
        {
            "measurement": "web hits",
            "tags": {"end point": AWKWARD},
            "time": 1704067200 + i,
            "fields": {
                "ms": 1.5 + 2 * i,
                "net load": i,
                "note": ["plain", 'a "b", c'][i % 2],
                "ok": True,
            },
        }
        for i in range(10)
    ]
    assert client.ping() == "tauline"
    assert client.write_points(
        [*points, {"measurement": "other", "fields": {"z": 1}}], time_precision="s"
    )
    (window,) = series("replay", tmp_path / "state")
    assert (
        window["key"] == {"end point": AWKWARD}
        and window["window"]["start"] == "2024-01-01T00:00:00Z"
    )
    assert window["terms"][2] == 'note=a "b", c'
    assert window["least_squares"]["coefficients"] == pytest.approx([1.5, 2, 0], abs=1e-12)
    with pytest.raises(influxdb.exceptions.InfluxDBClientError, match="partial write.*no 'ms'"):
        client.write_points([{"measurement": "web hits", "fields": {"z": 1}}])


def test_version_2_writes_and_bad_lines(web):
    server = web("--y", "v", "--by", "measurement", "--time", "time")
    ask(
        server.http,
        "/api/v2/write?org=o&bucket=b",
        "# note\nm v=1u\nm,t=x v=-3e0 17\nm v=t\n",
        status=204,
    )
    error = ask(server.http, "/api/v2/write", 'm v=5\nm\nm,t v=1\nm v=\nm v="open\n', status=400)[
        "error"
    ]
    assert "line 2" in error and "dropped=4" in error
    ask(server.http, "/api/v2/write?precision=d", "m v=1 1", status=400)
    assert (
        "limit"
        in ask(server.http, "/write", gzip.compress(b"\n" * 20_000_000), status=413)["error"]
    )
    (found,) = server.snapshot()["series"]
    assert (found["key"], found["count"], found["mean"]) == ({"measurement": "m"}, "4", 1)


def test_version_2_errors_have_a_code_and_a_message(web):
    server, path = web("--y", "v"), "/api/v2/write"
    for status, code, body, headers in [
        (400, "invalid", "m v=", {}),
        (403, "forbidden", "m v=1", {"Origin": "null"}),
        (405, "method not allowed", None, {}),
        (413, "request too large", "", {"Content-Length": "17000000"}),
        (413, "request too large", gzip.compress(b"\n" * 17_000_000), {}),
    ]:
        error = ask(server.http, path, body, headers, status=status)
        assert error["code"] == code and error["message"]


def test_what_clients_ask_before_they_write_is_answered(web):
    server = web("--y", "v")
    client = influxdb.InfluxDBClient(*host_and_port(server.http))
    client.create_database("telegraf")
    assert client.get_list_database() == [{"name": "default"}]
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    created = ask(server.http, "/query", "q=CREATE+DATABASE+%22telegraf%22", form)
    assert created == {"results": [{"statement_id": 0}]}
    with pytest.raises(influxdb.exceptions.InfluxDBClientError, match="is not CREATE"):
        client.query("SELECT * FROM m")
    assert ask(server.http, "/health")["status"] == "pass"


def test_version_1_credentials_carry_the_token(web, tmp_path):
    token = "a-token:made-for-this-test"
    (tmp_path / "token").write_text(token)
    server = web("--y", "v", "--token-file", tmp_path / "token")
    client = influxdb.InfluxDBClient(*host_and_port(server.http), "me", token, "any")
    assert client.write_points([{"measurement": "m", "fields": {"v": 1}}])
    for offered, status in [(token, 204), (token[:-1], 401)]:
        ask(server.http, f"/write?u=me&p={offered}", "m v=1", status=status)
        headers = {"Authorization": f"Token me:{offered}"}
        error = ask(server.http, "/api/v2/write", "m v=1", headers, status=status)
    assert error["code"] == "unauthorized"
    ask(server.http, f"/metrics?p={token}", status=401)


def test_the_statsd_client_can_send_timers(serve):
    server = serve("--y", "value", "--by", "metric", "--statsd", ":0")
    client = statsd.StatsClient(*host_and_port(server.statsd), prefix="web")
    client.incr("hits")
    with client.pipeline() as together:
        for ms in (10, 20, 30):
            together.timing("latency", ms)
    snapshot = server.wait_until_accepted(3)
    assert snapshot["rejected"] == "0" and snapshot["series"][0]["key"] == {"metric": "web.latency"}
    assert snapshot["series"][0]["quantiles"][1]["value"] == 20


def test_sample_rates_weigh_and_dogstatsd_tags_are_columns():
    text = "t:1|h|#url:http://a,canary\nt:5:5|d|@0.25|#url:http://a|c:83c0\n"
    text += "_sc|x|0\nt:1|ms|@0|#url:b\nt|ms\n"
    flags = ("replay", "-", "--format", "statsd", "--y", "value", "--by", "url")
    (found,) = series(*flags, input=text)
    assert found["key"] == {"url": "http://a"} and found["mean"] == pytest.approx((1 + 8 * 5) / 9)
    assert "2 malformed" in run(*flags, input=text).stdout


def test_statsd_takes_only_allowed_senders(serve):
    server = serve("--y", "value", "--statsd", ":0", "--statsd-allow", "127.0.0.2/31,::1")
    for last_byte in (1, 4, 3):
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
            sender.bind((f"127.0.0.{last_byte}", 0))
            sender.sendto(f"t:{last_byte}|ms".encode(), host_and_port(server.statsd))
    (found,) = server.wait_until_accepted(1)["series"]
    assert (found["count"], found["max"]) == ("1", 3) and "not in --statsd-allow" in server.log()
