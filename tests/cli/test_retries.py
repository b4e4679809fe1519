"""A request that is sent again is counted once."""

import gzip
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import MAGIC, ask, connect, delimited, read_delimited


def key(name):
    return {"Idempotency-Key": name}


@pytest.mark.parametrize("keeper", ["--state", "--save"])
def test_a_retry_with_a_key_gets_the_first_receipt_even_after_a_restart(web, tmp_path, keeper):
    flags, body = ("--y", "y", keeper, tmp_path / "kept"), "y\n1\nx\n2\n"
    server = web(*flags)
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(
            lambda _: ask(server.http, "/v1/records", body, key("a")), range(8)
        )
    assert (first["accepted"], first["rejected"]) == ("2", "1") and others == [first] * 7
    for end in ("kill", "stop") if keeper == "--state" else ("stop",):
        getattr(server, end)()
        server = web(*flags)
        assert ask(server.http, "/v1/records", body, key('"a"')) == first
        error = ask(server.http, "/v1/records", "y\n5\n", key("a"), status=422)["error"]
        assert "another body" in error
    ask(server.http, "/v1/records", body, key("b"))
    ask(server.http, "/v1/records", body)
    assert server.snapshot()["accepted"] == "6"


def test_a_request_that_added_nothing_leaves_its_key_free(web):
    server = web("--y", "y")
    ask(server.http, "/v1/records", "z\n1\n", key("a"), status=400)
    assert ask(server.http, "/v1/records", "y\n1\n", key("a"))["accepted"] == "1"


def test_points_with_timestamps_count_once_and_those_without_each_time(web, tmp_path):
    flags = ("--y", "v", "--by", "measurement", "--state", tmp_path / "st")
    bodies = [
        b'# a comment\nstamped,t=a\\ b v=1,s="x y" 17\r\n\nstamped v=2 18',
        b'bare,t=a\\ 5 v=1,s="x 17"\n',
        b"mixed v=1\nmixed v=1 17\n",
    ]
    server = web(*flags)
    for path, pack in [("/write", bytes), ("/api/v2/write", gzip.compress), ("/write", bytes)]:
        for body in bodies:
            ask(server.http, path, pack(body), status=204)
        ask(server.http, path, "keyed v=1", key("a"), status=204)
        error = ask(server.http, path, "partial v=1 17\npartial w=1 17", status=400)["error"]
        assert "line 2" in error
        server.kill()
        server = web(*flags)
    counts = {one["key"]["measurement"]: one["count"] for one in server.snapshot()["series"]}
    assert counts == {"stamped": "2", "bare": "3", "mixed": "4", "keyed": "1", "partial": "1"}


def test_a_worker_counts_a_retry_once(worker):
    first, second = (worker("--y", "v", "--by", "k", "--http", ":0") for _ in range(2))
    for server in (first, second):
        assert ask(server.http, "/v1/records", "v,k\n1,a\n2,b\n", key("a"))["accepted"] == "2"
        ask(server.http, "/write", "m,k=a v=1 17\nm,k=b v=1 17\nm,k=a v=1", status=204)
    ask(first.http, "/v1/records", "v,k\n1,a\n2,b\n")
    assert first.wait_until_accepted(8)["accepted"] == "8"


def test_requests_do_not_crowd_out_producers(serve, schema):
    """The frames are those of line-protocol writes, sent over the ingest socket for speed."""
    server, writes = serve("--y", "y"), 140_000
    own = schema.Frame(producer=b"own", sequence=1)
    own.batch.columns.add(name="y", numbers=[1])
    with connect(server.ingest) as producer, ThreadPoolExecutor(1) as pool:
        names = (b"\xffhttp/c%d" % i for i in range(writes))
        others = b"".join(bytes([len(n) + 4, 0x1A, len(n)]) + n + b"\x20\x01" for n in names)
        pool.submit(producer.sendall, MAGIC + delimited(own) + others + delimited(own))
        replies = producer.makefile("rb")
        for _ in range(writes + 3):
            reply = read_delimited(replies, schema.Reply)
    assert reply.repeated and server.snapshot()["accepted"] == "1"
