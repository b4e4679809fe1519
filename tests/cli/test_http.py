import csv
import http.client
import json
import re
import subprocess
import urllib.parse

import pytest
from harness import MODEL, ROOT, ask, connect, run, series, simulated, snapshots, wait_for

HOSTILE = 'a"} 1\n# HELP \\ <script>é'


def test_posted_records_give_the_series_of_replay(web, tmp_path):
    server, source = web(*MODEL), simulated(tmp_path / "in.csv", 60_000)
    receipt = ask(server.http, "/v1/records", source.read_bytes(), {"Expect": "100-continue"})
    assert (receipt["accepted"], receipt["rejected"]) == ("60000", "0")
    assert ask(server.http, "/v1/snapshot")["series"] == series("replay", source, *MODEL)
    assert ask(server.http, "/healthz") == b"ok\n"


def test_the_receipt_gives_reasons_and_bad_requests_add_nothing(web, schema):
    server, protobuf = web("--y", "y"), "application/x-protobuf"
    receipt = ask(server.http, "/v1/records", '{"y":1}\n{"y":null}\n{oops\n')
    assert receipt["rejected_by_reason"] == {"malformed": "1", "missing_value": "1"}
    assert [rejection["line"] for rejection in receipt["rejections"]] == ["2", "3"]
    records = schema.RecordBatch(columns=[schema.Column(name="y", numbers=[2, 3])])
    ask(server.http, "/v1/records", records.SerializeToString(), {"Content-Type": protobuf})
    assert "'a', 'b'" in ask(server.http, "/v1/records", "a,b\n1,2\n", status=400)["error"]
    assert (
        "--decimal" in ask(server.http, "/v1/records", "k;y\na;1\na;1,234\n", status=400)["error"]
    )
    ask(server.http, "/v1/records", "y\nNA\n", status=422)
    ask(server.http, "/v1/records", b"\xff", {"Content-Type": protobuf}, status=400)
    ask(server.http, "/v1/records", "", {"Content-Length": "17000000"}, status=413)
    ask(server.http, "/v1/records", status=405)
    assert "/metrics" in ask(server.http, "/nowhere", status=404)["error"]
    with connect(server.http) as raw:
        raw.sendall(b"y\n1\n" * 10)
        assert b" 400 " in raw.makefile("rb").readline()
    assert (
        schema.Snapshot.FromString(
            ask(server.http, "/v1/snapshot", None, {"Accept": protobuf})
        ).accepted
        == 3
    )


def test_head_gives_the_headers_of_get_and_keeps_the_connection(web):
    server = web("--y", "y", "--by", "k")
    ask(server.http, "/v1/records", "y,k\n" + "".join(f"1,{k}\n" for k in range(300)))
    connection = http.client.HTTPConnection(server.http, timeout=60)
    for path in ("/", "/healthz", "/ping", "/v1/snapshot", "/nowhere"):
        answers = []
        for method in ("HEAD", "GET"):
            connection.request(method, path)
            response = connection.getresponse()
            response.read()
            answers.append((response.status, response.getheaders(), response.will_close))
        assert answers[0] == answers[1] and not response.will_close
    connection.request("HEAD", "/v1/stream")
    assert connection.getresponse().getheader("Content-Type") == "text/event-stream"


def test_a_large_response_is_whole_in_each_form(web, schema):
    server = web("--y", "y", "--by", "k")
    records = (f"1,{k}\n".encode() for k in range(2000))
    ask(server.http, "/v1/records", iter([b"y,k\n", *records]))
    binary = ask(server.http, "/v1/snapshot", None, {"Accept": "application/x-protobuf"})
    assert len(schema.Snapshot.FromString(binary).series) == 2000
    assert ask(server.http, "/metrics").count(b"tauline_mean") == 2002
    with connect(server.http) as old:
        old.sendall(b"GET /v1/snapshot HTTP/1.0\r\nHost: localhost\r\n\r\n")
        body = old.makefile("rb").read().partition(b"\r\n\r\n")[2]
    assert json.loads(body) == ask(server.http, "/v1/snapshot") == server.snapshot()


def test_snapshots_filter_and_page(web):
    server = web("--y", "y", "--by", "k")
    ask(server.http, "/v1/records", "y,k\n1,a b\n1,b1\n1,b2\n1,b3\n1,c\n")

    def keys(query):
        return [found["key"]["k"] for found in ask(server.http, "/v1/snapshot?" + query)["series"]]

    assert keys("key.k=a+b") == keys("key.k=a%20b") == ["a b"]
    assert keys("search=b&offset=1&limit=2") == ["b1", "b2"]
    for query in ("key.nope=1", "limit=-1", "colour=red"):
        ask(server.http, "/v1/snapshot?" + query, status=400)


def test_the_stream_runs_to_the_last_snapshot(web):
    server = web("--y", "y", "--interval", "20ms")
    idle = connect(server.http)
    connection = http.client.HTTPConnection(server.http, timeout=60)
    connection.request("GET", "/v1/stream")
    events = (
        json.loads(line[6:]) for line in connection.getresponse() if line.startswith(b"data: ")
    )
    assert next(events)["accepted"] == "0"
    ask(server.http, "/v1/records", "y\n1\n")
    wait_for(lambda: next(events)["accepted"] == "1")
    assert server.stop() == 0 and list(events)[-1]["last"] and idle.recv(1) == b""


def test_a_prediction_with_next_is_the_forecast_and_teaches_nothing(web, tmp_path):
    model = ("--y", "ms", "--x", "load,lag(ms,2),endpoint")
    text = simulated(tmp_path / "in.csv", 3000).read_text()
    written = run("replay", "-", *model, "--forecasts", "-", input=text + "0,/e3,0.8,1\n").stdout
    expected = list(csv.DictReader(written.splitlines()))[-1]
    server = web(*model, "--save", tmp_path / "state")
    ask(server.http, "/v1/records", text)
    before = server.snapshot()
    questions = "load,endpoint\n0.8,/e3\n0.8,/new\nNA,/e3\n0.8,/e3\n"
    first, unknown, missing, again = ask(server.http, "/v1/predict?next", questions)["predictions"]
    assert [q["value"] for q in first["quantiles"]] == [
        float(expected[f"q0.{k}"]) for k in (1, 5, 9)
    ]
    assert first["mean"] == pytest.approx(float(expected["mean"]), rel=1e-10)
    assert again["quantiles"] == first["quantiles"] and server.snapshot() == before
    assert "values" in unknown["error"] and "'load' has no value" in missing["error"]
    server.stop()
    command = ("predict", tmp_path / "state", "-", "--next")
    assert snapshots(*command, input=questions) == [first, unknown, missing, again]
    rows = list(csv.DictReader(run(*command, input=questions).stdout.splitlines()))
    assert rows[0]["q0.9"] == expected["q0.9"] and rows[1]["q0.9"] == "" and rows[1]["error"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://pages.example"},
        {"Origin": "null"},
        {"Origin": "http://localhost:1"},
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "iframe"},
        {"Origin": "https://pages.example", "X-Forwarded-Proto": "https"},
    ],
    ids=str,
)
def test_pages_of_other_origins_can_neither_read_nor_write(web, headers):
    server = web("--y", "y")
    ask(server.http, "/v1/records", "y\n1\n", headers, status=403)
    ask(server.http, "/v1/snapshot", None, headers, status=403)
    assert (
        ask(server.http, "/v1/snapshot", None, {"Origin": f"http://{server.http}"})["accepted"]
        == "0"
    )


def test_a_page_cannot_write_to_the_ingest_socket(serve):
    server = serve("--y", "y")
    with connect(server.ingest) as browser:
        browser.sendall(b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 4\r\n\r\ny\n1\n")
        assert b"--http" in browser.makefile("rb").readline()
    assert server.snapshot()["accepted"] == "0"


@pytest.mark.parametrize("flags", [(), ("--window", "1h")])
def test_prometheus_accepts_and_scrapes_the_metrics(web, tmp_path, flags):
    server = web("--y", "y", "--x", "x,kind", "--by", "tau,my key", *flags)
    records = (
        {"y": 2 * i, "x": i, "kind": [HOSTILE, "b"][i == 0], "tau": "t", "my key": HOSTILE}
        for i in range(99)
    )
    ask(server.http, "/v1/records", "\n".join(map(json.dumps, records)))
    subprocess.run(["promtool", "check", "metrics"], input=ask(server.http, "/metrics"), check=True)
    if flags:
        return
    scrape = {
        "job_name": "tauline",
        "scrape_interval": "200ms",
        "static_configs": [{"targets": [server.http]}],
    }
    config = {"scrape_configs": [scrape], "rule_files": [str(ROOT / "docs/examples/alerts.yml")]}
    (tmp_path / "config").write_text(json.dumps(config))
    log = tmp_path / "prometheus.log"
    command = [
        "prometheus",
        f"--config.file={tmp_path}/config",
        f"--storage.tsdb.path={tmp_path}/data",
        "--web.listen-address=127.0.0.1:0",
    ]
    with subprocess.Popen(command, stderr=log.open("w")) as prometheus:
        try:
            wait_for(lambda: "ready to receive" in log.read_text())
            address = re.search(r'Listening on" address=(\S+)', log.read_text())[1]
            query = "/api/v1/query?query=" + urllib.parse.quote(
                'tauline_coefficient{term="x",tau="0.5"}'
            )
            (found,) = wait_for(lambda: ask(address, query)["data"]["result"])
        finally:
            prometheus.terminate()
    assert (found["metric"]["my_key"], found["metric"]["key_tau"]) == (HOSTILE, "t")
    assert float(found["value"][1]) == pytest.approx(2)


def test_the_example_alert_fires_on_many_exceedances(tmp_path):
    def counter(name, step):
        return {"series": name, "values": f"0+{step}x15"}

    inputs = [counter(f'tauline_records_total{{k="{k}"}}', 1000) for k in "ab"]
    inputs += [
        counter(f'tauline_exceedances_total{{k="{k}",side="above"}}', n)
        for k, n in [("a", 10), ("b", 200)]
    ]
    alert = {
        "exp_labels": {"k": "b"},
        "exp_annotations": {"summary": "20% of records are above their forecast"},
    }
    check = {"eval_time": "10m", "alertname": "TaulineManyAbnormalRecords", "exp_alerts": [alert]}
    case = {"interval": "1m", "input_series": inputs, "alert_rule_test": [check]}
    (tmp_path / "test").write_text(
        json.dumps({"rule_files": [str(ROOT / "docs/examples/alerts.yml")], "tests": [case]})
    )
    subprocess.run(["promtool", "test", "rules", tmp_path / "test"], check=True)
