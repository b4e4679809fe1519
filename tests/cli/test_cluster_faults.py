"""Workers on a three-node NATS cluster, while things go wrong."""

import signal
import subprocess
import time

from harness import MODEL, ask, command, run, series, simulated, wait_for


def partitions(worker):
    return worker.snapshot()["partitions"]


def settled(worker, count):
    """Wait until so many workers report on all partitions."""

    def is_settled():
        found = partitions(worker)
        return not any(p["stale"] for p in found) and len({p["worker"] for p in found}) == count

    wait_for(is_settled)


def test_series_equal_a_replay_through_a_kill_a_pause_a_join_and_a_lost_leader(
    brokers, worker, tmp_path
):
    source, enough, rounds = (
        simulated(tmp_path / "in.csv", 20_000, keys=40),
        tmp_path / "enough",
        tmp_path / "rounds",
    )
    model = ("--y", "ms", "--x", "load,lag(ms,1)", "--by", "endpoint")
    first, killed, paused = (
        worker(*model, "--partitions", 6, "--backlog", "8MB") for _ in range(3)
    )
    settled(first, 3)
    endless = 'while [ ! -e "$1" ]; do cat "$0"; echo >> "$2"; sleep 0.05; done'
    with subprocess.Popen(
        ["sh", "-c", endless, source, enough, rounds], stdout=subprocess.PIPE
    ) as feeder:
        with subprocess.Popen(
            command("send", "-", "--nats", brokers.urls), stdin=feeder.stdout
        ) as sender:
            try:
                first.wait_until_accepted(200_000)
                killed.kill()
                settled(first, 2)

                paused.process.send_signal(signal.SIGSTOP)
                settled(first, 1)
                paused.process.send_signal(signal.SIGCONT)
                wait_for(lambda: "was taken by another worker" in paused.log())
                added = worker()
                settled(first, 3)

                brokers.kill(brokers.leader_of("tauline-default-0"))
                applied = int(partitions(first)[0]["sequence"])
                wait_for(lambda: int(partitions(first)[0]["sequence"]) > applied + 20)
                assert paused.stop() == 0
            finally:
                enough.touch()
    assert sender.returncode == 0
    count = len(rounds.read_text())
    expected = series("replay", *[source] * count, *model)
    for node in (first, added):
        final = node.wait_until_accepted(20_000 * count)
        assert final["series"] == expected and final["rejected"] == "0"
    assert "LOST" not in first.log() + paused.log() + added.log()


def test_a_paused_worker_commits_nothing_once_it_is_fenced(brokers, worker, tmp_path):
    files = [simulated(tmp_path / f"{seed}.csv", 5000, seed=seed) for seed in range(2)]
    paused = worker(*MODEL, "--partitions", 1)
    run("send", files[0], "--nats", brokers.urls)
    paused.wait_until_accepted(5000)
    paused.process.send_signal(signal.SIGSTOP)
    successor = worker()
    run("send", files[1], "--nats", brokers.urls)
    successor.wait_until_accepted(10_000)
    assert successor.stop() == 0  # Its checkpoint is now all that is left of the records.
    # On waking, the first thing that it tries is to commit what it had.
    paused.process.terminate()
    paused.process.send_signal(signal.SIGCONT)
    assert paused.process.wait(60) == 0 and "was taken by another worker" in paused.log()
    assert worker().wait_until_accepted(10_000)["series"] == series("replay", *files, *MODEL)


def test_an_outage_of_every_broker_and_a_full_backlog_only_make_the_sender_wait(
    brokers, worker, tmp_path
):
    source, log = simulated(tmp_path / "in.csv", 300_000, keys=20), tmp_path / "send.log"
    assert worker(*MODEL, "--partitions", 2, "--backlog", "1MB").stop() == 0
    with log.open("w") as errors:
        sender = subprocess.Popen(command("send", source, "--nats", brokers.urls), stderr=errors)
    try:
        wait_for(lambda: "backlog is full" in log.read_text())
        for node in range(3):
            brokers.kill(node)
        time.sleep(3)
        assert sender.poll() is None
        for node in range(3):
            brokers.start(node)
        node = worker()
        assert sender.wait(120) == 0
    finally:
        sender.kill()
    assert node.wait_until_accepted(300_000)["series"] == series("replay", source, *MODEL)

    for number in range(3):
        brokers.kill(number)
    wait_for(lambda: all(partition["stale"] for partition in partitions(node)))
    assert node.snapshot()["accepted"] == "300000"
    assert (
        "cannot connect"
        in run("send", source, "--nats", brokers.urls, "--retry", "1s", status=1).stderr
    )


def test_checkpoints_and_unread_records_outlive_a_kill_of_every_broker(brokers, worker, tmp_path):
    source = simulated(tmp_path / "in.csv", 1000, keys=20)
    header, *rows = source.read_text().splitlines(keepends=True)
    for accepted in (1000, 2000):  # The second worker removes the checkpoints of the first.
        node = worker(*MODEL, "--partitions", 2)
        run("send", source, "--anew", "--nats", brokers.urls)
        node.wait_until_accepted(accepted)
        assert node.stop() == 0
    assert brokers.api("STREAM.INFO.tauline-default-checkpoints")["state"]["messages"] == 2
    run("send", source, "--anew", "--nats", brokers.urls)
    for number in range(3):
        brokers.kill(number)
    for number in range(3):
        brokers.start(number)
    assert worker().wait_until_accepted(3000)["series"] == series(
        "replay", "-", *MODEL, input=header + "".join(rows * 3)
    )


def test_records_removed_before_they_were_applied_are_announced_for_good(brokers, worker, tmp_path):
    source = simulated(tmp_path / "in.csv", 100)
    assert worker(*MODEL, "--partitions", 1).stop() == 0
    for _ in range(5):
        run("send", "-", "--nats", brokers.urls, input=source.read_text())
    assert brokers.request("$JS.API.STREAM.PURGE.tauline-default-0", b'{"seq":3}')["purged"] == 2
    assert brokers.request("$JS.API.STREAM.MSG.DELETE.tauline-default-0", b'{"seq":4}')["success"]
    first = worker()
    first.wait_until_accepted(200)
    assert "RECORDS LOST: messages 1 to 2" in first.log() and "messages 4 to 4" in first.log()
    assert first.stop() == 0

    later = worker("--http", ":0")
    assert later.wait_until_accepted(200)["partitions"][0]["lost_messages"] == "3"
    assert b'tauline_partition_lost_messages_total{partition="0"} 3' in ask(later.http, "/metrics")
    assert (
        "RECORDS LOST in partitions: 0"
        in run("watch", "--from", later.snapshots, "--count", 1).stdout
    )

    assert brokers.request("$JS.API.STREAM.DELETE.tauline-default-0")["success"]
    wait_for(lambda: "was deleted" in later.log())
    run("send", source, "--nats", brokers.urls)
    assert later.wait_until_accepted(300)["series"] == series("replay", *[source] * 3, *MODEL)


def test_a_state_of_many_chunks_outlives_every_worker(brokers, worker, tmp_path):
    files = [
        simulated(tmp_path / f"{seed}.csv", 150_000, keys=1500, seed=seed) for seed in range(2)
    ]
    for count, source in enumerate(files, 1):
        node = worker(*MODEL, "--partitions", 1)
        run("send", source, "--nats", brokers.urls)
        final = node.wait_until_accepted(150_000 * count)
        assert node.stop() == 0
        assert brokers.api("STREAM.INFO.tauline-default-0")["state"]["messages"] == 0
    assert final["series"] == series("replay", *files, *MODEL)
    stored = brokers.api("STREAM.INFO.tauline-default-checkpoints")["state"]
    assert stored["messages"] > 3 and stored["first_seq"] > 3
