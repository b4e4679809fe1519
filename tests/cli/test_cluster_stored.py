"""A cluster that a released version stored, against the snapshot that it gave."""

import base64
import json

import pytest
from harness import run, simulated, wait_for
from local_nats import Brokers
from test_stored_formats import STORED, assert_holds


@pytest.fixture
def brokers(request, tmp_path):
    """A new server, whose streams have the stored messages under their old sequences.

    With "unpurged", applied messages remain, as when a worker dies right after a commit.
    """
    purged = getattr(request, "param", "purged") == "purged"
    with Brokers(tmp_path, 1).running() as server:
        for name, stream in json.loads((STORED / "cluster/streams.json").read_text()).items():
            config = {"name": name, "subjects": stream["subjects"], "allow_direct": True}
            if name.startswith("KV_"):
                config["max_msgs_per_subject"] = 1
            server.api(f"STREAM.CREATE.{name}", **config)
            last = 0
            for message in stream["messages"]:
                # A key's revision does not matter, and a filler would displace its value.
                while not name.startswith("KV_") and last + 1 < message["sequence"]:
                    last = server.request(message["subject"], b"filler")["seq"]
                    if purged:
                        server.api(f"STREAM.MSG.DELETE.{name}", seq=last)
                last = server.request(message["subject"], base64.b64decode(message["data"]))["seq"]
        yield server


@pytest.mark.parametrize("brokers", ["purged", "unpurged"], indirect=True)
def test_a_cluster_opens_whole_and_goes_on(brokers, worker, tmp_path):
    stored = json.loads((STORED / "cluster/snapshot.json").read_text())
    sequences = [partition["sequence"] for partition in stored["partitions"]]
    for _ in range(2):  # The second worker loads what the first one wrote.
        node = worker()
        wait_for(lambda: [p["sequence"] for p in node.snapshot()["partitions"]] == sequences)
        assert_holds(node.snapshot(), stored)
        assert node.stop() == 0 and "LOST" not in node.log()
    run("send", simulated(tmp_path / "in.csv", 100, seed=3), "--nats", brokers.urls)
    assert worker().wait_until_accepted(500)["accepted"] == "500"


def test_a_cluster_of_a_later_release_is_refused(brokers, tmp_path):
    brokers.request("$KV.tauline-default.config", b"\x08\x63")  # format = 99
    for words in (["serve"], ["send", simulated(tmp_path / "in.csv", 1)]):
        told = run(*words, "--nats", brokers.urls, status=1).stderr
        assert "is from a later release: it has format version 99" in told
