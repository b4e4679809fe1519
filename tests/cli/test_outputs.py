"""Outputs destroy nothing, and hold each row once."""

import os
import random
import signal
import subprocess
import time

import pytest
from harness import MODEL, ask, command, connect, run, series, simulated, wait_for

PORTS = ("--ingest", ":0", "--snapshots", ":0")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def send(server, *values):
    run("send", "-", "--to", server.ingest, input="y\n" + "".join(f"{y}\n" for y in values))


def forecasts_of(*sources):
    return run("replay", *sources, *MODEL, "--forecasts", "-").stdout


@pytest.fixture
def files(tmp_path, serve):
    """A folder with an input, a token, a state folder, and other names for them."""
    folder = tmp_path / "files"
    folder.mkdir()
    (folder / "in.csv").write_text("y\n1\n")
    (folder / "token").write_text("a-token-made-for-this-test")
    serve("--y", "y", "--state", folder / "st").stop()
    for name, target in [("soft", "in.csv"), ("dangling", "new"), ("here", "."), ("into", "st/x")]:
        (folder / name).symlink_to(target)
    (folder / "hard").hardlink_to(folder / "in.csv")
    (folder / "hard-checkpoint").hardlink_to(folder / "st/checkpoint")
    model = 'y = "y"\ningest = ":0"\nsnapshots = ":0"\n'
    for name, first, second in [
        ("two", 'save = "new"', 'forecasts = "dangling"'),
        ("inside", 'state = "fresh"', 'save = "here/fresh/s"'),
        ("shared", 'state = "fresh"', 'state = "./fresh/"'),
        ("itself", "", 'forecasts = "itself.toml"'),
    ]:
        (folder / f"{name}.toml").write_text(f"{model}[models.a]\n{first}\n[models.b]\n{second}\n")
    return folder


def test_outputs_that_clash_are_refused_however_they_are_spelled(files):
    replays = [
        "--save new --report ./new",
        "--save new --forecasts here/new",
        "--save dangling --report new",
        "--save - --report -",
        "--forecasts soft",
        "--report hard",
        "--save st/../in.csv",
        "--forecasts st/checkpoint",
        "--save into",
        "--save st",
        "--save nowhere/s",
    ]
    serves = [
        "--state st --save st/checkpoint",
        "--state st --forecasts hard-checkpoint",
        "--state fresh --forecasts here/fresh/f",
        "--state fresh/below --forecasts fresh",
        "--state new --save dangling",
        "--token-file token --forecasts ./token",
        "--tls-cert in.csv --tls-key token --forecasts hard",
    ]
    commands = [("replay", "in.csv", "--y", "y", *flags.split()) for flags in replays]
    commands += [("serve", "--y", "y", *PORTS, *flags.split()) for flags in serves]
    commands += [("serve", "--config", path.name) for path in files.glob("*.toml")]
    commands += [("merge", "st/checkpoint", "--save", "st/checkpoint")]
    before = contents(files)
    for words in commands:
        assert "--" in run(*words, cwd=files, status=2).stderr
        assert contents(files) == before, words
    with open(files / "in.csv", "a") as log:
        replay = command("replay", "in.csv", "--y", "y", "--forecasts", "-")
        assert subprocess.run(replay, cwd=files, stdout=log).returncode == 2
    null = ("--forecasts", "/dev/null", "--report", "/dev/null")
    run("replay", "in.csv", "--y", "y", *null, cwd=files)


def test_a_server_that_cannot_start_changes_nothing(web, files):
    first = web("--y", "y", "--forecasts", files / "f", "--statsd", ":0")
    send(first, 1, 2)
    (files / "old").write_text("kept")
    (files / "late.toml").write_text(
        'ingest = ":0"\nsnapshots = ":0"\n[models.a]\ny = "y"\nforecasts = "old"\n'
        '[models.b]\ny = "y"\nstate = "fresh"\n[models.c]\ny = "z"\nstate = "st"\n'
    )
    before = contents(files)
    outputs = ("serve", "--y", "y", *PORTS, "--forecasts", "old")
    for words in [
        ("serve", "--y", "y", "--ingest", first.ingest, "--forecasts", "f"),
        ("serve", "--y", "y", *PORTS, "--forecasts", "f"),
        ("replay", "in.csv", "--y", "y", "--forecasts", "f"),
        (*outputs, "--http", first.http),
        (*outputs, "--statsd", first.statsd, "--state", "fresh"),
        (*outputs, "--save", "in.csv"),
        ("serve", "--config", "late.toml"),
    ]:
        run(*words, cwd=files, status=1)
        assert contents(files) == before, words


def test_saving_keeps_the_mode_and_writes_through_links(tmp_path):
    (tmp_path / "link").symlink_to("state")
    (tmp_path / "state.part").write_text("y\n1\n")
    replay = ("replay", "state.part", "--y", "y", "--save", "link")
    run(*replay, cwd=tmp_path)
    (tmp_path / "state").chmod(0o600)
    run(*replay, "--resume", "link", "--anew", cwd=tmp_path)
    assert (tmp_path / "link").is_symlink() and (tmp_path / "state").stat().st_mode & 0o777 == 0o600
    assert series("merge", tmp_path / "state")[0]["count"] == "2"
    assert sorted(os.listdir(tmp_path)) == ["link", "state", "state.part"]


def test_a_server_goes_on_from_its_saved_state(serve, tmp_path):
    saved, rows = tmp_path / "saved", tmp_path / "rows"
    run("replay", "-", "--y", "y", "--save", saved, input="y\n1\n")
    folder = ("--state", tmp_path / "st")
    for count, flags in enumerate([("--y", "y"), (), folder, folder], start=2):
        server = serve(*flags, "--save", saved, "--forecasts", rows)
        send(server, count)
        if flags == folder:
            server.kill()
            server = serve(*flags, "--save", saved, "--forecasts", rows)
        assert server.stop() == 0 and series("merge", saved)[0]["count"] == str(count)
    assert [row[0] for row in rows.read_text().splitlines()] == list("y2345")


def test_a_server_never_saves_over_an_unrelated_state(serve, tmp_path):
    saved, folder = tmp_path / "saved", ("--state", tmp_path / "st")
    server = serve("--y", "y", *folder, "--save", saved)
    send(server, 1, 2, 3)
    run("replay", "-", "--y", "y", "--save", saved, input="y\n9\n")
    other = saved.read_bytes()
    assert server.stop() == 1
    (beside,) = tmp_path.glob("saved.*")
    assert beside.name in server.log() and series("merge", beside)[0]["count"] == "3"
    assert "another model" in run("serve", "--y", "z", *PORTS, "--save", saved, status=1).stderr
    assert "has not" in run("serve", *PORTS, *folder, "--save", saved, status=1).stderr
    assert saved.read_bytes() == other


def test_forecasts_are_written_once_across_kills_and_rotations(serve, tmp_path):
    rng, source = random.Random(0), simulated(tmp_path / "in.csv", 20_000)
    rows, text, rounds = tmp_path / "rows", source.read_bytes(), 0
    flags = (*MODEL, "--state", tmp_path / "st", "--retain", "4MB", "--forecasts", rows)
    server = serve(*flags)
    with subprocess.Popen(command("send", "-", "--to", server.ingest), stdin=subprocess.PIPE) as up:
        for rounds in range(1, int(os.environ.get("TAULINE_KILLS", "8")) + 1):
            up.stdin.write(text)
            up.stdin.flush()
            time.sleep(rng.uniform(0, 0.01))
            if rounds % 4 == 1:
                rows.rename(tmp_path / f"rows.{rounds:03}")
            server.kill()
            if rounds % 4 == 3:
                rows.rename(tmp_path / f"rows.{rounds:03}")
            server = serve(*flags, ingest=server.ingest)
    assert up.returncode == 0 and server.stop() == 0
    header, *expected = forecasts_of(*[source] * rounds).splitlines()
    parts = [path.read_text().splitlines() for path in [*sorted(tmp_path.glob("rows.*")), rows]]
    assert {part[0] for part in parts} == {header}
    assert [row for part in parts for row in part[1:]] == expected


@pytest.mark.parametrize("change", ["cut", "emptied", "removed"])
def test_forecasts_go_on_in_a_file_that_was_changed(serve, tmp_path, change):
    source, rows = simulated(tmp_path / "in.csv", 1000), tmp_path / "rows"
    flags = (*MODEL, "--state", tmp_path / "st", "--forecasts", rows)
    expected = forecasts_of(source, source, source).splitlines()
    act = {
        "cut": lambda: os.truncate(rows, 12_345),
        "emptied": lambda: os.truncate(rows, 0),
        "removed": rows.unlink,
    }[change]

    def send_again():
        run("send", "-", "--to", server.ingest, input=source.read_text())

    server = serve(*flags)
    send_again()
    server.kill()
    act()
    server = serve(*flags)
    send_again()
    if change == "cut":
        assert rows.read_text().splitlines() == expected[:2001]
        return
    assert rows.read_text().splitlines() == expected[:1] + expected[1001:2001]
    act()
    send_again()
    assert rows.read_text().splitlines() == expected[:1] + expected[2001:]


def test_a_stalled_reader_of_forecasts_holds_up_only_the_records(web, tmp_path):
    source, pipe = simulated(tmp_path / "in.csv", 150_000), tmp_path / "pipe"
    os.mkfifo(pipe)
    flags = (*MODEL, "--state", tmp_path / "st", "--forecasts", pipe)
    server = web(*flags)
    assert ask(server.http, "/healthz") == b"ok\n"
    with open(pipe) as reader:
        with subprocess.Popen(command("send", source, "--to", server.ingest)) as sender:
            try:
                wait_for(lambda: "not being read" in server.log())
                assert ask(server.http, "/healthz") == b"ok\n" and ask(server.http, "/metrics")
                ask(server.http, "/v1/records", "ms,load,endpoint\n1,1,a\n", status=503)
                assert server.stop() == 0 and "the next run writes them" in server.log()
            finally:
                sender.kill()
        first = reader.read().splitlines()
    server = web(*flags)
    accepted = int(server.snapshot()["accepted"])
    with open(pipe) as reader:
        rest = [reader.readline().strip() for _ in range(accepted + 2 - len(first))]
        assert server.stop() == 0 and reader.read() == ""
    assert first + rest[1:] == forecasts_of(source).splitlines()[: accepted + 1]


def test_the_state_is_saved_when_the_reader_of_forecasts_leaves(serve, tmp_path):
    flags = ("--y", "y", "--forecasts", "-", "--save", tmp_path / "saved")
    server = serve(*flags, stdout=subprocess.PIPE)
    assert server.process.stdout.readline().startswith(b"y,")
    server.process.stdout.close()
    with connect(server.ingest) as producer:
        producer.sendall(b"y\n1\n")
    assert server.process.wait(60) == 1 and "1 rows were not written" in server.log()
    assert series("merge", tmp_path / "saved")[0]["count"] == "1"


def test_sighup_saves_unless_it_is_ignored(serve, tmp_path):
    def disposition(handler):
        return {"preexec_fn": lambda: signal.signal(signal.SIGHUP, handler)}

    server = serve("--y", "y", "--save", tmp_path / "saved", **disposition(signal.SIG_DFL))
    nohup = serve("--y", "y", **disposition(signal.SIG_IGN))
    send(server, 1)
    for each in (server, nohup):
        each.process.send_signal(signal.SIGHUP)
    assert server.process.wait(60) == 0 and series("merge", tmp_path / "saved")[0]["count"] == "1"
    send(nohup, 1)
