import csv
import http.client
import json
import os
import random
import re
import socket
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TAULINE = os.environ.get("TAULINE", str(ROOT / "build/tauline"))
SHARED = Path(os.environ.get("TAULINE_SHARED_DATA", ROOT / "../shared/data"))
ENGEL = ROOT / "tests/data/engel.csv"
MAGIC = b"\x89TL1"
SANITIZED = bool(re.search(b"__[at]san_init", Path(TAULINE).read_bytes()))

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data sets are not here")
needs_plain_build = pytest.mark.skipif(SANITIZED, reason="sanitizers change the use of memory")


def command(*arguments):
    return [TAULINE, *map(str, arguments)]


def run(*arguments, status=0, **options):
    done = subprocess.run(
        command(*arguments), capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == status, done.stderr
    return done


def refuse_constant(name):
    raise AssertionError(f"{name} in a snapshot")


def snapshots(*arguments, **options):
    printed = run(*arguments, "--output", "json", **options).stdout
    assert '"NaN"' not in printed and 'Infinity"' not in printed
    return [json.loads(line, parse_constant=refuse_constant) for line in printed.splitlines()]


def series(*arguments, **options):
    return snapshots(*arguments, **options)[-1]["series"]


def csv_rows(*arguments, **options):
    return list(csv.DictReader(run(*arguments, **options).stdout.splitlines()))


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return result


def simulated(path, rows, keys=5, seed=0):
    """Write a simulated log of requests, and return its path."""
    rng = random.Random(seed)
    with open(path, "w") as file:
        file.write("time,endpoint,load,ms\n")
        for i in range(rows):
            load = rng.random()
            ms = (10 + 30 * load) * rng.lognormvariate(0, 0.3)
            file.write(f"{1704067200 + i // 100},/e{rng.randrange(keys)},{load:.4f},{ms:.3f}\n")
    return path


MODEL = ("--y", "ms", "--x", "load", "--by", "endpoint")


def delimited(message):
    body = message.SerializeToString()
    size, prefix = len(body), bytearray()
    while size >= 0x80:
        prefix.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes(prefix) + bytes([size]) + body


def read_delimited(stream, kind):
    """Return the next message, or None at the end of the stream."""
    size = shift = 0
    while byte := stream.read(1):
        size |= (byte[0] & 0x7F) << shift
        shift += 7
        if byte[0] < 0x80:
            return kind.FromString(stream.read(size))
    return None


def connect(address):
    host, port = address.rsplit(":", 1)
    return socket.create_connection((host, int(port)), timeout=60)


class Server:
    def __init__(self, log_path, flags, ingest="127.0.0.1:0", verbatim=False, **options):
        self.log_path = log_path
        with open(log_path, "w") as log:
            arguments = command("serve", *flags, "--ingest", ingest, "--snapshots", "127.0.0.1:0")
            arguments = command(*flags) if verbatim else arguments
            self.process = subprocess.Popen(arguments, stderr=log, **options)
        wait_for(lambda: "snapshots on" in self.log() or self.process.poll() is not None)
        found = re.search(r"ingest on ([\d.:]+), snapshots on ([\d.:]+)", self.log())
        assert found, self.log()
        self.ingest, self.snapshots = found.groups()
        self.http = next(iter(re.findall(r"https?://(\S+)", self.log())), None)
        self.statsd = next(iter(re.findall(r"StatsD on ([\d.:]+)", self.log())), None)

    def log(self):
        return self.log_path.read_text()

    def snapshot(self):
        return snapshots("watch", "--from", self.snapshots, "--count", 1)[0]

    def wait_until_accepted(self, count):
        wait_for(lambda: int(self.snapshot()["accepted"]) >= count)
        return self.snapshot()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()


def ask(address, path, body=None, headers=None, status=200):
    connection = http.client.HTTPConnection(address, timeout=60)
    connection.request("GET" if body is None else "POST", path, body, headers or {})
    response = connection.getresponse()
    content = response.read()
    assert response.status == status, content
    return (
        json.loads(content) if content and "json" in response.headers["Content-Type"] else content
    )


def certificate(folder, name, names="IP:127.0.0.1,DNS:localhost"):
    key, public = folder / f"{name}.key", folder / f"{name}.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test".split()
    subprocess.run(
        [*request, "-addext", f"subjectAltName={names}", "-keyout", key, "-out", public],
        check=True,
        capture_output=True,
    )
    return public, key
