"""Growing and rotated logs, and files that are read or sent a second time."""

import contextlib
import csv
import gzip
import os
import shutil
import signal
import subprocess
import time

import pytest
from harness import MODEL, command, run, series, simulated, wait_for


def numbers(first, last, header="y\n"):
    return header + "".join(f"{i}\n" for i in range(first, last))


def append(path, first, last):
    with path.open("a") as file:
        file.write(numbers(first, last, ""))


@contextlib.contextmanager
def running(*arguments):
    with subprocess.Popen(command(*arguments), stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()
    assert process.returncode == 0


@contextlib.contextmanager
def paused(process):
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def assert_has_each_number_once(server, count):
    (found,) = server.wait_until_accepted(count)["series"]
    assert (int(found["count"]), found["mean"]) == (count, pytest.approx((count - 1) / 2))


def rotate(log):
    for number in (3, 2, 1):
        with contextlib.suppress(FileNotFoundError):
            os.rename(f"{log}.{number}", f"{log}.{number + 1}")
    log.rename(f"{log}.1")


# Each leaves the numbers from 100 to 500 to be read, after a log that held those before.
def truncated_and_regrown(log):
    log.write_text(numbers(100, 500))


def copied_and_truncated(log):
    append(log, 100, 150)
    shutil.copy(log, f"{log}.1")
    log.write_text(numbers(150, 500, ""))


def rotated_three_times(log):
    append(log, 100, 150)
    for first, last in (150, 200), (200, 400), (400, 500):
        rotate(log)
        log.write_text(numbers(first, last))


def rotated_and_compressed(log):
    rotated_three_times(log)
    for name in (f"{log}.2", f"{log}.3"):
        with open(name, "rb") as plain, gzip.open(name + ".gz", "wb") as packed:
            packed.write(plain.read())
        os.remove(name)


def rotated_by_date(log):
    log.with_name("app-api.log").write_text(numbers(7000, 7010))
    for day, first, last in (1, 100, 300), (2, 300, 500):
        log.rename(log.with_name(f"app-2024-01-0{day}.log"))
        log.write_text(numbers(first, last))


def replaced_by_a_longer_copy(log):
    log.with_name("new").write_text(numbers(0, 500))
    log.with_name("new").rename(log)


def overwritten_by_a_longer_copy(log):
    log.write_text(numbers(0, 500))


CHANGES = [
    truncated_and_regrown,
    copied_and_truncated,
    rotated_three_times,
    rotated_and_compressed,
    rotated_by_date,
    replaced_by_a_longer_copy,
    overwritten_by_a_longer_copy,
]


@pytest.fixture
def log(tmp_path):
    (tmp_path / "app.log").write_text(numbers(0, 100))
    return tmp_path / "app.log"


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("away", ["paused", "restarted"])
def test_follow_sends_each_record_once_whatever_happened_meanwhile(change, away, log, serve):
    server = serve("--y", "y")
    follow = ("send", log, "--follow", "--to", server.ingest)
    with contextlib.ExitStack() as stack:
        sender = stack.enter_context(running(*follow))
        server.wait_until_accepted(100)
        if away == "paused":
            with paused(sender):
                change(log)
        else:
            stack.close()
            change(log)
            stack.enter_context(running(*follow))
        server.wait_until_accepted(500)
        append(log, 500, 510)
        assert_has_each_number_once(server, 510)


def test_follow_loses_nothing_to_rotations_while_the_server_is_away(log, serve, tmp_path):
    flags = ("--y", "y", "--state", tmp_path / "state")
    server = serve(*flags)
    with running("send", log, "--follow", "--to", server.ingest):
        server.wait_until_accepted(100)
        server.kill()
        rotated_three_times(log)
        assert_has_each_number_once(serve(*flags, ingest=server.ingest), 500)


def test_follow_reads_a_growing_log_across_rotations(tmp_path):
    log, out = tmp_path / "log.csv", tmp_path / "out.csv"
    log.write_text("y,x\n1,0\n2")
    follower = subprocess.Popen(
        command("replay", log, "--y", "y", "--follow", "--forecasts", out),
        stdout=subprocess.PIPE,
        text=True,
    )

    def expect(*values):
        wait_for(
            lambda: out.exists()
            and [row["y"] for row in csv.DictReader(out.open())] == list(values)
        )

    try:
        expect("1")
        with log.open("a") as old:
            print("0,0", file=old, flush=True)
            log.rename(tmp_path / "log.1")
            print("3,0", file=old, flush=True)
        log.write_text("4,0\n")
        expect("1", "20", "3", "4")
        log.unlink()
        log.write_text("x,y\n0,5\n0,6\n")
        expect("1", "20", "3", "4", "5", "6")
        log.write_text("0,7\n")
        expect("1", "20", "3", "4", "5", "6", "7")
    finally:
        follower.send_signal(signal.SIGTERM)
    assert "7 accepted" in follower.communicate(timeout=60)[0] and follower.returncode == 0


def test_a_send_that_was_killed_goes_on_where_the_server_has_got_to(serve, tmp_path):
    source, flags = simulated(tmp_path / "in.csv", 3000), (*MODEL, "--state", tmp_path / "state")
    server = serve(*flags)
    paced = command("send", source, "--to", server.ingest, "--time", "time", "--speed", "5x")
    with subprocess.Popen(paced) as sender:
        server.wait_until_accepted(200)
        sender.kill()
    server.kill()
    server = serve(*flags)
    assert int(server.snapshot()["accepted"]) < 3000
    for _ in range(2):
        assert "skipping what was read" in run("send", source, "--to", server.ingest).stderr
        assert server.snapshot()["series"] == series("replay", source, *MODEL)
    run("send", source, "--to", server.ingest, "--anew")
    assert server.snapshot()["accepted"] == "6000"


def test_resume_reads_only_what_is_new_in_the_same_file(log, tmp_path):
    def count(*files):
        state = tmp_path / "state"
        return int(series("replay", *files, "--resume", state, "--save", state)[0]["count"])

    log.write_text(numbers(0, 100).rstrip())
    run("replay", log, "--y", "y", "--save", tmp_path / "state")
    assert count(log) == 100
    log.write_text(numbers(0, 150))
    assert count(log) == 150
    assert count(shutil.copy(log, tmp_path / "elsewhere")) == 300
    log.write_text(numbers(0, 20) + numbers(1000, 1200, ""))
    assert count(log) == 520
    assert count(log, "--anew") == 740


@pytest.mark.parametrize("cut", range(1, 10))
def test_a_line_that_was_half_written_counts_once(cut, tmp_path):
    log, state, text = tmp_path / "log", tmp_path / "state", "y,x\n1,1\n250,125\n3,3\n"
    log.write_text(text[: 8 + cut])
    run("replay", log, "--y", "y", "--x", "x", "--save", state)
    log.write_text(text)
    (found,) = series("replay", log, "--resume", state)
    assert (found["count"], found["max"]) == ("3", 250)


@pytest.mark.parametrize("ending", ["retry", "signal"])
def test_send_gives_up_on_a_server_that_is_stopped(ending, log, serve):
    server = serve("--y", "y")
    retry = ("--retry", "1s" if ending == "retry" else "1h")
    follow = command("send", log, "--follow", "--to", server.ingest, *retry)
    with subprocess.Popen(follow, stderr=subprocess.PIPE, text=True) as sender:
        server.wait_until_accepted(100)
        with paused(server.process):
            append(log, 100, 110)
            if ending == "signal":
                time.sleep(0.5)
                sender.terminate()
            assert sender.wait(20) == 1
        assert "were not acknowledged" in sender.stderr.read()
