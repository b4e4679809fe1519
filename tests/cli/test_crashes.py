import os
import random
import resource
import subprocess
import time

from harness import MODEL, command, run, series, simulated

KILLS = int(os.environ.get("TAULINE_KILLS", "8"))


def test_seeded_kills_under_load_lose_and_repeat_nothing(serve, tmp_path):
    rng, source = random.Random(0), simulated(tmp_path / "in.csv", 100_000, keys=20)
    flags = (*MODEL, "--state", tmp_path / "state", "--retain", "8MB")
    server = serve(*flags)
    endless = [
        "sh",
        "-c",
        'while [ ! -e "$1" ]; do cat "$0"; echo >> "$2"; done',
        source,
        tmp_path / "enough",
        tmp_path / "rounds",
    ]
    with subprocess.Popen(endless, stdout=subprocess.PIPE) as feeder:
        with subprocess.Popen(
            command("send", "-", "--to", server.ingest),
            stdin=feeder.stdout,
            stderr=subprocess.DEVNULL,
        ) as sender:
            try:
                for _ in range(KILLS):
                    time.sleep(rng.uniform(0.02, 0.25))
                    assert sender.poll() is None
                    server.kill()
                    server = serve(*flags, ingest=server.ingest)
            finally:
                (tmp_path / "enough").touch()
    rounds = len((tmp_path / "rounds").read_text())
    assert sender.returncode == 0
    server.kill()
    recovered = serve(*flags).snapshot()
    assert int(recovered["accepted"]) == 100_000 * rounds
    assert recovered["series"] == series("replay", *[source] * rounds, *MODEL)
    print(f"{KILLS} kills, {recovered['accepted']} records")


def test_the_log_replays_with_the_same_model_or_another(serve, tmp_path):
    source, state = simulated(tmp_path / "in.csv", 20_000), tmp_path / "state"
    server = serve(*MODEL, "--state", state)
    run("send", source, "--to", server.ingest)
    assert "in use" in run("serve", *MODEL, "--state", state, status=1).stderr
    assert series("replay", state) == server.snapshot()["series"]
    other = ("--y", "load", "--x", "log(ms)", "--time", "time", "--half-life", "1m")
    assert series("replay", state, *other) == series("replay", source, *other)
    server.stop()
    assert "--y ms, the other --y load" in run("serve", *other, "--state", state, status=1).stderr


def test_a_full_disk_stops_the_server_and_send_resumes_after_it(serve, tmp_path):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (700_000, 700_000))

    source, flags = simulated(tmp_path / "in.csv", 60_000), (*MODEL, "--state", tmp_path / "state")
    cramped = serve(*flags, preexec_fn=little_room)
    with subprocess.Popen(
        command("send", source, "--to", cramped.ingest), stderr=subprocess.DEVNULL
    ) as sender:
        assert cramped.process.wait(60) == 1 and "cannot write" in cramped.log()
        roomy = serve(*flags, ingest=cramped.ingest)
    assert sender.returncode == 0
    assert roomy.snapshot()["series"] == series("replay", source, *MODEL)
