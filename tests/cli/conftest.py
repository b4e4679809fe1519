"""Fixtures that run the real binary, on files and loopback sockets of their own."""

import importlib
import itertools
import os
import shutil
import subprocess
import sys

import pytest
from harness import ROOT, Server
from local_nats import Brokers
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

QUIET = [
    "disable-gpu",
    "disable-quic",
    "no-first-run",
    "disable-background-networking",
    "disable-component-update",
    "disable-sync",
]


@pytest.fixture
def serve(tmp_path):
    """Start servers; each must still be able to stop cleanly at the end."""
    servers, numbers = [], itertools.count()

    def start(*flags, **options):
        servers.append(Server(tmp_path / f"server{next(numbers)}.log", flags, **options))
        return servers[-1]

    yield start
    for server in servers:
        if server.process.poll() is None:
            assert server.stop() == 0, server.log()
        assert "Sanitizer" not in server.log() and "runtime error" not in server.log()


@pytest.fixture(scope="session")
def schema(tmp_path_factory):
    """The protobuf classes, made from proto/ as a user would."""
    out = tmp_path_factory.mktemp("schema")
    protos = ["tauline/v1/ingest.proto", "tauline/v1/snapshot.proto"]
    subprocess.run(["protoc", "-I", ROOT / "proto", f"--python_out={out}", *protos], check=True)
    sys.path.insert(0, str(out))
    ingest = importlib.import_module("tauline.v1.ingest_pb2")
    ingest.Snapshot = importlib.import_module("tauline.v1.snapshot_pb2").Snapshot
    return ingest


@pytest.fixture
def web(serve):
    return lambda *flags: serve(*flags, "--http", ":0")


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ["headless", *QUIET, *(["no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument("--" + flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        driver.set_window_size(1280, 1000)
        yield driver


@pytest.fixture
def brokers(tmp_path):
    with Brokers(tmp_path).running() as started:
        yield started


@pytest.fixture
def worker(brokers, serve):
    return lambda *flags: serve(*flags, "--nats", brokers.urls, "--interval", "100ms")
