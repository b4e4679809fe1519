"""A server on loopback: ingest, snapshots, HTTP and recovery."""

import bisect
import contextlib
import functools
import http.client
import re
import selectors
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import workloads
from timing import MODEL, TAULINE, Bench, Timer, command, compare, heading, median, row, seconds

ROWS = 1_000_000
# Keys reserve their mature size, so a small machine's default budget would reject some of 10,000.
SERVER_FLAGS = ("--ingest", ":0", "--snapshots", ":0", "--memory", "16GB")


@dataclass
class Server:
    process: subprocess.Popen[str]
    ingest: int
    snapshots: int
    http: int = 0

    def send(self, *files: Path) -> float:
        return command(TAULINE, "send", *files, "--anew", "--to", f":{self.ingest}")()


@contextlib.contextmanager
def serving(*flags: object) -> Iterator[Server]:
    words = [TAULINE, "serve", *MODEL, *SERVER_FLAGS, *map(str, flags)]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            line = next(line for line in process.stderr if "ingest on" in line)
            yield Server(process, *map(int, re.findall(r"127.0.0.1:(\d+)", line)))
        finally:
            process.kill()


def connect(port: int) -> socket.socket:
    return socket.create_connection(("127.0.0.1", port))


def read_delimited(stream: BinaryIO) -> bytes:
    size = shift = 0
    while byte := stream.read(1):
        size |= (byte[0] & 0x7F) << shift
        shift += 7
        if byte[0] < 0x80:
            break
    message = stream.read(size)
    return message if len(message) == size else b""


@contextlib.contextmanager
def watching(server: Server, take: Callable[[bytes], object]) -> Iterator[None]:
    def watch() -> None:
        with connection.makefile("rb") as stream, contextlib.suppress(ConnectionError):
            while message := read_delimited(stream):
                take(message)

    with connect(server.snapshots) as connection:
        thread = threading.Thread(target=watch)
        thread.start()
        yield
        connection.shutdown(socket.SHUT_RDWR)
        thread.join()


def send(files: list[Path], *flags: object) -> Timer:
    def run() -> float:
        with serving(*flags) as server:
            return server.send(*files)

    return run


def send_with_state(files: list[Path], folder: Path) -> float:
    took = send(files, "--state", folder)()
    shutil.rmtree(folder)
    return took


def send_to_subscribers(files: list[Path]) -> float:
    def read_all() -> None:
        while not done.is_set():
            for key, _ in selector.select(0.05):
                key.data.recv(1 << 16)

    done = threading.Event()
    with serving("--interval", "100ms") as server, contextlib.ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        _stalled, *readers = [stack.enter_context(connect(server.snapshots)) for _ in range(100)]
        for reader in readers:
            selector.register(reader, selectors.EVENT_READ, reader)
        thread = threading.Thread(target=read_all)
        thread.start()
        took = server.send(*files)
        done.set()
        thread.join()
    return took


def many_keys(bench: Bench) -> None:
    files = [bench.file(workloads.write_keyed_csv, ROWS, 10_000, seed) for seed in range(10)]
    gaps: list[float] = []

    def watched(*flags: str) -> float:
        arrivals: list[float] = []
        with serving(*flags) as server:
            with watching(server, lambda _: arrivals.append(time.perf_counter())):
                took = server.send(*files)
                time.sleep(1 if flags else 0)
        gaps.append(max(np.diff(arrivals)) if flags else 0)
        return took

    compare(
        "10,000 keys of 1,000 records, a snapshot each second",
        lambda: watched("--by", "key"),
        "One key",
        watched,
    )
    row("… the longest wait for a snapshot", max(gaps), "The interval", 1)


def latency(bench: Bench, csv: Path, rate: float) -> None:
    """Send 100 records or more at a time, and find the first snapshot that counts each lot."""
    header, *lines = csv.read_bytes().splitlines(keepends=True)
    size = max(100, int(rate / 1000))
    lots = [b"".join(lines[first : first + size]) for first in range(0, ROWS - size, size)]
    snapshot = workloads.schema("snapshot", bench.scratch).Snapshot
    seen: list[tuple[int, float]] = []
    sent = []

    def note(message: bytes) -> None:
        seen.append((snapshot.FromString(message).accepted, time.perf_counter()))

    with serving("--interval", "10ms") as server, watching(server, note), connect(
        server.ingest
    ) as to:
        to.sendall(header)
        start = time.perf_counter()
        for lot in range(int(5 * rate / size)):
            # Timed from when it was due, so that falling behind cannot hide a delay.
            sent.append(start + lot * size / rate)
            time.sleep(max(0, sent[-1] - time.perf_counter()))
            to.sendall(lots[lot % len(lots)])
        time.sleep(0.5)
    waits = [
        seen[bisect.bisect(seen, ((lot + 1) * size, 0))][1] - due for lot, due in enumerate(sent)
    ]
    row(
        "From arrival to snapshot at half load, p99",
        float(np.quantile(waits, 0.99)),
        "The interval",
        0.01,
    )


def over_http(bench: Bench) -> None:
    keyed = bench.file(workloads.write_keyed_csv, ROWS, 10_000)
    header, *lines = keyed.read_bytes().splitlines(keepends=True)[:10_001]
    with serving("--by", "key", "--http", ":0") as server:
        client = http.client.HTTPConnection("127.0.0.1", server.http)

        def request(path: str, bodies: list[bytes | None]) -> None:
            for body in bodies:
                client.request("POST" if body else "GET", path, body)
                response = client.getresponse()
                assert response.read() and response.status == 200

        def each(path: str, bodies: list[bytes | None]) -> Timer:
            return lambda: seconds(lambda: request(path, bodies)) / len(bodies)

        def after_new_records() -> float:
            server.send(keyed)
            return each("/metrics", [None])()

        server.send(keyed)
        singly: list[bytes | None] = [header + line for line in lines[:2000]]
        nothing = "`/healthz`", each("/healthz", [None] * 2000)
        compare("One record for each HTTP request", each("/v1/records", singly), *nothing)
        compare("`/v1/predict` at 10,000 keys, one question", each("/v1/predict", singly), *nothing)
        compare("… with `next`", each("/v1/predict?next", singly), *nothing)
        at_once = each("/v1/predict", [header + b"".join(lines)])
        row("… 10,000 questions at once, from the baseline", median(at_once))
        row("`/v1/dashboard` at 10,000 keys", median(each("/v1/dashboard", [None])))
        row("`/metrics` at 10,000 keys, none changed", median(each("/metrics", [None])))
        row("… all changed", median(after_new_records))


def recovery(bench: Bench) -> None:
    keyed, folder = bench.file(workloads.write_keyed_csv, ROWS, 1000), bench.scratch / "recovery"
    flags = ["--by", "key", "--state", folder]
    with serving(*flags) as server:
        took = server.send(keyed)
    start = time.perf_counter()
    with serving(*flags) as server:
        row(
            "Recovery of 1,000,000 records by 1,000 keys, from the log",
            time.perf_counter() - start,
            "Sending them",
            took,
        )
        server.process.terminate()
        row("… their checkpoint, and exit", seconds(server.process.wait), "Sending them", took)
    start = time.perf_counter()
    with serving(*flags):
        row("… recovery from that", time.perf_counter() - start, "Sending them", took)
    shutil.rmtree(folder)


def run(bench: Bench) -> None:
    heading("Server")
    for name, file in [
        ("JSON Lines", bench.file(workloads.write_json_lines, ROWS)),
        ("protobuf", bench.file(workloads.write_protobuf, ROWS)),
        ("CSV", bench.file(workloads.write_csv, ROWS)),
    ]:
        files = [file] * 5
        replay = "`replay`", command(TAULINE, "replay", *files, *MODEL)
        compare(f"`send` of 5,000,000 records, {name}", send(files), *replay)
    compare(
        "… with `--state`",
        functools.partial(send_with_state, files, bench.scratch / "kept"),
        *replay,
    )
    compare(
        "… with 100 subscribers, one stalled",
        lambda: send_to_subscribers(files),
        "None",
        send(files),
    )
    latency(bench, files[0], 0.5 * len(files) * ROWS / median(send(files)))
    many_keys(bench)
    over_http(bench)
    recovery(bench)
