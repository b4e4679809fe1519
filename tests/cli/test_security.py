import base64
import http.client
import os
import ssl
import subprocess

import pytest
from harness import certificate, MODEL, ask, connect, run, series, simulated, snapshots, wait_for

TOKEN = "a-token-made-for-this-test"


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "token").write_text(TOKEN + "\n")
    return tmp_path / "token"


def serving_tls(folder, name, address):
    public, key = certificate(folder, name, f"IP:{address}")
    return "--tls-cert", public, "--tls-key", key


@pytest.mark.parametrize("flag", ["--ingest", "--snapshots", "--http", "--statsd"])
def test_no_address_beyond_loopback_is_opened_unguarded(flag):
    addresses = {"--ingest": ":0", "--snapshots": ":0", flag: "0.0.0.0:0"}
    error = run(
        "serve", "--y", "y", *(part for pair in addresses.items() for part in pair), status=2
    ).stderr
    assert f"{flag}: listening beyond loopback needs" in error


def test_a_short_token_is_refused():
    assert (
        "16 to 256"
        in run("serve", "--y", "y", env=os.environ | {"TAULINE_TOKEN": "x"}, status=2).stderr
    )


def test_the_token_guards_every_interface(web, token_file):
    server = web("--y", "y", "--token-file", token_file)
    send, watch = ("send", "-", "--to", server.ingest, "--retry", "0"), (
        "watch",
        "--from",
        server.snapshots,
        "--count",
        1,
    )
    wrong, right = (os.environ | {"TAULINE_TOKEN": token} for token in (TOKEN[:-1] + "!", TOKEN))
    assert "token" in run(*watch, env=wrong, status=1).stderr
    for env in (None, wrong):
        run(*send, input="y\n1\n", env=env, status=1)
    for headers in ({}, {"Authorization": "Bearer " + TOKEN[:-1]}):
        ask(server.http, "/v1/records", "y\n1\n", headers, status=401)
        ask(server.http, "/metrics", None, headers, status=401)

    run(*send, input="y\n2\n", env=right)
    for scheme in (
        "Bearer " + TOKEN,
        "Token " + TOKEN,
        "Basic " + base64.b64encode(f"u:{TOKEN}".encode()).decode(),
    ):
        ask(server.http, "/v1/records", "y\n2\n", {"Authorization": scheme, "Host": "by.any.name"})
    subprocess.run(
        ["nc", "-N", *server.ingest.split(":")], input=f"AUTH {TOKEN}\ny\n2\n".encode(), timeout=60
    )
    (found,) = series(*watch, "--token-file", token_file)
    assert (found["count"], found["min"]) == ("5", 2) and TOKEN not in server.log()


def test_a_server_without_a_token_does_not_log_one(serve, token_file):
    server = serve("--y", "y")
    assert (
        "token"
        in run(
            "send",
            "-",
            "--to",
            server.ingest,
            "--retry",
            "0",
            "--token-file",
            token_file,
            input="y\n1",
            status=1,
        ).stderr
    )
    assert TOKEN not in server.log()


def test_tls_carries_every_interface(web, tmp_path, token_file):
    source, trusted = simulated(tmp_path / "in.csv", 50_000), tmp_path / "own.pem"
    server = web(*MODEL, "--token-file", token_file, *serving_tls(tmp_path, "own", "127.0.0.1"))
    client = ("--token-file", token_file, "--tls-ca", trusted)
    run("send", source, "--to", server.ingest, *client)
    watch = ("watch", "--from", server.snapshots, "--count", 1)
    assert series(*watch, *client) == series("replay", source, *MODEL)

    context = ssl.create_default_context(cafile=trusted)
    with context.wrap_socket(connect(server.ingest), server_hostname="127.0.0.1") as producer:
        producer.sendall(f"AUTH {TOKEN}\nms,load,endpoint\n1,1,/new\nbad\n".encode())
        wait_for(lambda: snapshots(*watch, *client)[0]["accepted"] == "50001")
    connection = http.client.HTTPSConnection(server.http, context=context, timeout=60)
    connection.request("GET", "/healthz", headers={"Authorization": "Bearer " + TOKEN})
    assert connection.getresponse().read() == b"ok\n"
    assert "verify failed" in run(*watch, "--token-file", token_file, "--tls", status=1).stderr
    run(*watch, "--token-file", token_file, status=1)


def test_a_certificate_for_another_host_is_refused(serve, tmp_path):
    server = serve("--y", "y", *serving_tls(tmp_path, "other", "127.0.0.2"))
    error = run(
        "watch", "--from", server.snapshots, "--tls-ca", tmp_path / "other.pem", status=1
    ).stderr
    assert "verify failed" in error
