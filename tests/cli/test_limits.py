"""The server at the limits of its descriptors and its memory."""

import http.client
import json
import re
import resource
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import MODEL, ask, connect, needs_plain_build, run, series, simulated, wait_for

MB = 1_000_000


def limited(kind, amount):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (amount, amount))}


def peak_memory(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return 1024 * int(re.search(r"Vm(?:HWM|RSS):\s*(\d+)", status)[1])


def metric(server, name):
    text = ask(server.http, "/metrics?limit=0").decode()
    return float(re.search(rf"^tauline_{name}{{}} (\S+)", text, re.MULTILINE)[1])


def rounds_over(keys, rounds=1):
    rows = "".join(f"{k % 89},{k % 7},{k}\n" for k in range(keys))
    return "ms,load,endpoint\n" + rows * rounds


def unread(address, request=b""):
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.connect(("127.0.0.1", int(address.split(":")[1])))
    connection.sendall(request)
    return connection


def test_idle_connections_take_neither_the_log_s_descriptors_nor_a_producer_s_place(
    serve, tmp_path
):
    flags = (*MODEL, "--state", tmp_path / "st", "--retain", "1MB", "--http", ":0")
    server = serve(*flags, **limited(resource.RLIMIT_NOFILE, 128))
    with ExitStack() as idle:
        for address in (server.ingest, server.http):
            for _ in range(50):
                idle.enter_context(connect(address))
        run("send", simulated(tmp_path / "in.csv", 40_000), "--to", server.ingest)
        for _ in range(130):
            idle.enter_context(connect(server.snapshots))
        assert ask(server.http, "/v1/snapshot")["accepted"] == "40000"
        assert server.stop() == 0


@needs_plain_build
def test_unread_responses_cost_little_and_can_still_be_read(web):
    server = web(*MODEL)
    ask(server.http, "/v1/records", rounds_over(3000, 3))
    expected = ask(server.http, "/v1/snapshot")
    before = peak_memory(server)
    with ExitStack() as stack:
        for path in ["/v1/stream", "/metrics", "/v1/snapshot"] * 20:
            request = f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
            last = stack.enter_context(unread(server.http, request))
        assert metric(server, "accepted_records_total") == 9000
        time.sleep(1.5)
        assert peak_memory(server) - before < 40 * MB
        response = http.client.HTTPResponse(last)
        response.begin()
        assert json.load(response) == expected


@needs_plain_build
def test_large_bodies_take_turns_within_the_budget(web):
    server, body = web("--y", "y", "--memory", "100MB"), "y,note\n" + f"1,{'x' * 1000}\n" * 4000
    before = peak_memory(server)
    with ThreadPoolExecutor(40) as pool:
        list(pool.map(lambda _: ask(server.http, "/v1/records", body), range(40)))
    assert server.snapshot()["accepted"] == "160000" and peak_memory(server) - before < 100 * MB


@needs_plain_build
def test_stalled_readers_cannot_keep_many_old_snapshots(web):
    server = web("--y", "ms", "--by", "endpoint", "--memory", "200MB", "--interval", "200ms")
    with ExitStack() as stack:
        for _ in range(15):
            ask(server.http, "/v1/records", rounds_over(1400))
            stack.enter_context(unread(server.snapshots)).recv(1)
        wait_for(lambda: "for not reading their snapshots" in server.log())
        assert len(server.snapshot()["series"]) == 1400


@needs_plain_build
def test_new_keys_past_the_budget_are_rejected_and_the_others_can_mature(web, tmp_path):
    flags = (*MODEL, "--state", tmp_path / "st")
    server = web(*flags, "--memory", "100MB")
    receipt = ask(server.http, "/v1/records", rounds_over(20_000))
    keys = int(receipt["accepted"])
    assert 200 < keys < 1000 and "--memory" in receipt["rejections"][0]["message"]
    assert receipt["rejected_by_reason"] == {"too_many_keys": str(20_000 - keys)}
    assert metric(server, "memory_full") == 1 and "new keys are rejected" in server.log()
    ask(server.http, "/v1/records", "ms,load,endpoint\n1,1,new\n", status=422)
    before = server.snapshot()
    server.kill()
    assert series("replay", tmp_path / "st") == before["series"]
    server = web(*flags, "--memory", "100MB")
    assert server.snapshot() == before
    sent = run("send", "-", "--to", server.ingest, input=rounds_over(keys, 6000))
    assert " 0 rejected" in sent.stderr and metric(server, "memory_used_bytes") < 130 * MB


@needs_plain_build
def test_the_default_budget_follows_the_limit_of_the_process(serve, tmp_path):
    flags = (*MODEL, "--state", tmp_path / "st", "--http", ":0")
    for more in [(), (), ("--max-keys", 10)]:
        server = serve(*flags, *more, **limited(resource.RLIMIT_AS, 400 * MB))
        run("send", "-", "--to", server.ingest, input=rounds_over(100_000, 3))
        assert metric(server, "memory_budget_bytes") < 200 * MB
        assert metric(server, "memory_full") == 1 and len(server.snapshot()["series"]) > 100
        server.kill()


@needs_plain_build
@pytest.mark.parametrize("limit", [300 * MB, 700 * MB], ids=["keys", "their snapshot"])
def test_a_log_that_is_too_large_for_the_memory_is_recovered_in_part(serve, tmp_path, limit):
    flags = (*MODEL, "--state", tmp_path / "st", "--http", ":0")
    server = serve(*flags, "--memory", "100GB")
    run("send", "-", "--to", server.ingest, input=rounds_over(100_000))
    server.kill()
    for attempt in range(2):
        server = serve(*flags, "--max-keys", 500, **limited(resource.RLIMIT_AS, limit))
        assert ("does not fit in memory" in server.log()) == (attempt == 0)
        assert 100 < metric(server, "accepted_records_total") <= 500
        server.kill()


@needs_plain_build
def test_a_server_that_is_out_of_memory_refuses_records_and_keeps_its_state(serve, tmp_path):
    flags = ("--y", "ms", "--x", "load", "--by", "endpoint", "--time", "t", "--window", "1000s")
    flags += ("--every", "1s", "--memory", "100GB", "--state", tmp_path / "st", "--http", ":0")
    server, accepted = serve(*flags, **limited(resource.RLIMIT_AS, 300 * MB)), 0
    for start in range(0, 1000, 10):
        rows = (f"{1704067200 + start + t},1,1,{k}\n" for t in range(10) for k in range(400))
        connection = http.client.HTTPConnection(server.http, timeout=60)
        connection.request("POST", "/v1/records", "t,ms,load,endpoint\n" + "".join(rows))
        response = connection.getresponse()
        if response.status == 503:
            break
        accepted += int(json.load(response)["accepted"])
    assert b"out of memory" in response.read() and ask(server.http, "/healthz") == b"ok\n"
    server.kill()
    server = serve(*flags, **limited(resource.RLIMIT_AS, 300 * MB))
    assert server.stop() == 0 and "does not fit" not in server.log()
    printed = run("merge", tmp_path / "st/checkpoint", "--output", "json").stdout
    assert json.loads(printed.splitlines()[-1])["accepted"] == str(accepted)
