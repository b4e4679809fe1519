"""Behaviour of NATS servers, and of what stands before them, that a cluster must withstand."""

import contextlib
import re
import socket
import socketserver
import ssl
import subprocess
import threading

import pytest
from harness import MODEL, certificate, command, run, series, simulated, wait_for
from local_nats import HOST, Brokers

STREAM = "tauline-default-0"


@pytest.fixture
def brokers(tmp_path):
    with Brokers(tmp_path, 1).running() as started:
        yield started


@contextlib.contextmanager
def listening(handle):
    """Yield a port on loopback, each of whose connections goes to `handle`."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError):
                handle(self.request)

    with socketserver.ThreadingTCPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def remembering_refused_ids(port):
    """A proxy that acts as a replicated stream of NATS 2.10 does when it is full.

    That notes a message's id before it tries to store it, and so acknowledges the retry of a
    refused message as a duplicate, with sequence 0.
    """
    seen = set()

    def pass_answers(server, client):
        with contextlib.suppress(OSError):
            while data := server.recv(65536):
                client.sendall(data)

    def handle(client):
        with socket.create_connection((HOST, port)) as server:
            threading.Thread(target=pass_answers, args=(server, client), daemon=True).start()
            requests = client.makefile("rb")
            for line in requests:
                words = line.split()
                body = requests.read(int(words[-1]) + 2) if words[0].endswith(b"PUB") else b""
                if named := re.match(rb"NATS/1.0\r\nNats-Msg-Id: *(\S+)", body):
                    if named[1] in seen:
                        answer = b'{"stream":"%s","seq":0,"duplicate":true}' % STREAM.encode()
                        line, body = b"PUB %s %d\r\n" % (words[2], len(answer)), answer + b"\r\n"
                    seen.add(named[1])
                server.sendall(line + body)
            server.shutdown(socket.SHUT_RDWR)

    return listening(handle)


def test_a_full_backlog_loses_nothing_if_refused_ids_are_remembered(brokers, worker, tmp_path):
    source, log = simulated(tmp_path / "in.csv", 100_000), tmp_path / "send.log"
    assert worker(*MODEL, "--partitions", 1, "--backlog", "1MB").stop() == 0
    with remembering_refused_ids(brokers.ports[0]) as port, log.open("w") as errors:
        sender = subprocess.Popen(
            command("send", source, "--nats", f"nats://{HOST}:{port}"), stderr=errors
        )
        try:
            wait_for(lambda: "backlog is full" in log.read_text())
            node = worker()
            assert sender.wait(120) == 0
        finally:
            sender.kill()
    last = brokers.api(f"STREAM.INFO.{STREAM}")["state"]["last_seq"]
    wait_for(lambda: int(node.snapshot()["partitions"][0]["sequence"]) == last)
    assert node.snapshot()["accepted"] == "100000"
    assert node.snapshot()["series"] == series("replay", source, *MODEL)


def test_a_stream_whose_creation_time_changes_is_the_same_stream(brokers, worker, tmp_path):
    files = [simulated(tmp_path / f"{seed}.csv", 100, seed=seed) for seed in range(3)]
    node = worker(*MODEL, "--partitions", 1)
    # Only their sequences tell that messages like this one have been applied.
    brokers.request("tauline.default.records.0", files[0].read_bytes())
    node.wait_until_accepted(100)
    before = brokers.api(f"STREAM.INFO.{STREAM}")
    # An update after a restart stores the time of that restart, which the next one reports.
    brokers.restart(0)
    brokers.api(f"STREAM.UPDATE.{STREAM}", **before["config"], description="edited")
    brokers.restart(0)
    if brokers.api(f"STREAM.INFO.{STREAM}")["created"] == before["created"]:
        pytest.skip("this nats-server keeps the creation time")
    run("send", files[1], "--nats", brokers.urls)
    node.wait_until_accepted(200)
    assert node.stop() == 0 and "LOST" not in node.log()
    run("send", files[2], "--nats", brokers.urls)
    final = worker().wait_until_accepted(300)
    assert final["series"] == series("replay", *files, *MODEL)
    assert final["partitions"][0]["lost_messages"] == "0"


def test_a_stream_made_again_from_its_config_is_read_from_its_start(brokers, worker, tmp_path):
    files = [simulated(tmp_path / f"{seed}.csv", 100, seed=seed) for seed in range(5)]
    first = worker(*MODEL, "--partitions", 1)
    for source in files[:2]:
        run("send", source, "--nats", brokers.urls)
    first.wait_until_accepted(200)
    assert first.stop() == 0
    config = brokers.api(f"STREAM.INFO.{STREAM}")["config"]
    brokers.api(f"STREAM.DELETE.{STREAM}")
    brokers.api(f"STREAM.CREATE.{STREAM}", **config)
    for source in files[2:]:
        run("send", source, "--nats", brokers.urls)
    later = worker()
    final = later.wait_until_accepted(500)
    assert final["series"] == series("replay", *files, *MODEL)
    assert final["partitions"][0]["lost_messages"] == "1" and "was deleted" in later.log()


@pytest.mark.parametrize("host, sent", [("localhost", "localhost"), (HOST, None)])
def test_tls_names_the_server_unless_it_is_an_address(host, sent, tmp_path):
    cert, key = certificate(tmp_path, "own")
    context, names = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    context.load_cert_chain(cert, key)
    context.sni_callback = lambda _connection, name, _context: names.append(name)

    def greet(client):
        client.sendall(b'INFO {"tls_required":true,"max_payload":1048576}\r\n')
        with context.wrap_socket(client, server_side=True) as secured:
            secured.recv(4096)
            secured.sendall(b"-ERR 'Authorization Violation'\r\n")
            secured.recv(4096)

    with listening(greet) as port:
        flags = ("--nats", f"tls://{host}:{port}", "--nats-ca", cert, "--retry", "0s")
        told = run("send", simulated(tmp_path / "in.csv", 1), *flags, status=1).stderr
    assert "Authorization" in told and set(names) == {sent}
