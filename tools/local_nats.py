#!/usr/bin/env python3
"""A three-node NATS cluster on loopback, to try tauline's cluster on. Run it to get its URLs."""

import contextlib
import json
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        ports = [listener.getsockname()[1] for listener in held]
    return ports


class Brokers:
    """`settings` go into every node's configuration."""

    def __init__(self, folder: Path, nodes: int = 3, settings: str = "") -> None:
        ports = free_ports(2 * nodes)
        self.folder, self.ports, routes = folder, ports[:nodes], ports[nodes:]
        self.urls = ",".join(f"nats://{HOST}:{port}" for port in self.ports)
        self.processes: dict[int, subprocess.Popen[bytes]] = {}
        peers = ",".join(f'"nats://{HOST}:{port}"' for port in routes)
        for node, port in enumerate(self.ports):
            cluster = (
                f'cluster {{ name: local, listen: "{HOST}:{routes[node]}", routes: [{peers}] }}'
            )
            lines = [
                f'server_name: n{node}, listen: "{HOST}:{port}"',
                f'jetstream {{ store_dir: "{folder}/n{node}" }}',
                cluster if nodes > 1 else "",
                settings,
            ]
            (folder / f"n{node}.conf").write_text("\n".join(lines) + "\n")

    def start(self, node: int) -> None:
        log = self.folder / f"n{node}.log"
        log.write_text("")
        words = ["nats-server", "--config", f"{self.folder}/n{node}.conf", "--log", str(log)]
        self.processes[node] = subprocess.Popen(words)
        while "Server is ready" not in log.read_text():
            if self.processes[node].poll() is not None:
                raise RuntimeError(f"nats-server did not start: {log.read_text()}")
            time.sleep(0.02)

    def kill(self, node: int) -> None:
        process = self.processes.pop(node)
        process.kill()
        process.wait()

    def restart(self, node: int) -> None:
        """Stop the node cleanly, and start it again."""
        self.processes[node].send_signal(signal.SIGINT)
        self.processes[node].wait()
        self.start(node)

    @contextlib.contextmanager
    def running(self) -> Iterator["Brokers"]:
        try:
            for node in range(len(self.ports)):
                self.start(node)
            yield self
        finally:
            for node in list(self.processes):
                self.kill(node)

    def request(self, subject: str, body: bytes = b"", message_id: str = "") -> Any:
        """Publish through a running node, and return the JSON of the answer."""
        header = f"NATS/1.0\r\nNats-Msg-Id: {message_id}\r\n\r\n".encode() if message_id else b""
        sizes = f"{len(header)} {len(header) + len(body)}" if header else str(len(body))
        with socket.create_connection((HOST, self.ports[min(self.processes)]), 10) as connection:
            inbox = f"_INBOX.{connection.getsockname()[1]}"
            opening = f'CONNECT {{"headers":true}}\r\nSUB {inbox} 1\r\n'
            opening += f"{'HPUB' if header else 'PUB'} {subject} {inbox} {sizes}\r\n"
            connection.sendall(opening.encode() + header + body + b"\r\n")
            stream = connection.makefile("rb")
            line = next(line for line in stream if line.startswith(b"MSG "))
            return json.loads(stream.read(int(line.split()[-1])))

    def api(self, call: str, /, **fields: object) -> Any:
        """Call JetStream's API, as in `api("STREAM.PURGE.name", seq=3)`; raise if it refuses."""
        answer = self.request(f"$JS.API.{call}", json.dumps(fields).encode() if fields else b"")
        if "error" in answer:
            raise RuntimeError(f"{call}: {answer['error']}")
        return answer

    def leader_of(self, stream: str) -> int:
        return int(self.api(f"STREAM.INFO.{stream}")["cluster"]["leader"][1:])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Brokers(Path(folder)).running() as brokers:
        endings = {signal.SIGINT, signal.SIGTERM}
        signal.pthread_sigmask(signal.SIG_BLOCK, endings)
        print(brokers.urls, flush=True)
        signal.sigwait(endings)


if __name__ == "__main__":
    main()
