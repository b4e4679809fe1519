"""A cluster as its users see it: producers, the combined view, and credentials."""

import base64
import binascii
import hashlib
import json
import random
import shutil
import subprocess
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import (
    MAGIC,
    MODEL,
    ask,
    certificate,
    connect,
    delimited,
    read_delimited,
    run,
    series,
    simulated,
    snapshots,
    wait_for,
)
from local_nats import Brokers
from nacl.signing import SigningKey
from selenium.webdriver.common.by import By


def test_untidy_text_and_batches_give_the_result_of_a_replay(brokers, worker, schema, tmp_path):
    rng = random.Random(0)
    odd = ['"two\nlines";a;1;1;1', "", "1;2", '"open;a;1;1;1', "x;a;NA;1;1", ";;;;", "x;;1;1;1"]

    def ordinary():
        cells = f"x;{rng.choice('abcdé')};{rng.randrange(9)},5;{rng.randrange(3)}"
        return f"{cells};{rng.random():.4f}".replace(".", ",")

    rows = [rng.choice(odd) if rng.random() < 0.002 else ordinary() for _ in range(60_000)]
    files = [tmp_path / name for name in ("in.csv", "in.jsonl", "in.bin")]
    files[0].write_text("A title\n\nnote;site;load;zone;ms\r\n" + "\r\n".join(rows))
    files[1].write_text(
        "".join(
            json.dumps({"site": "a", "zone": i % 3, "load": i, "ms": rng.random()}) + "\n"
            for i in range(500)
        )
    )
    frame = schema.Frame()
    frame.batch.columns.add(name="site", texts=[b"a", b"b"] * 50_000)
    frame.batch.columns.add(name="zone", integers=[1] * 100_000)
    for name in ("load", "ms"):
        frame.batch.columns.add(name=name, numbers=[rng.random() for _ in range(100_000)])
    files[2].write_bytes(MAGIC + delimited(frame))

    model = ("--y", "ms", "--x", "load,lag(ms,2)", "--by", "site,zone")
    node = worker(*model, "--partitions", 4)
    told = run("send", *files, "--nats", brokers.urls).stderr
    expected = snapshots("replay", *files, *model)[0]
    assert f"{expected['accepted']} stored, {expected['rejected']} rejected" in told
    assert told.splitlines()[0] == run("replay", *files, *model).stderr.splitlines()[0]
    wait_for(lambda: node.snapshot() | {"partitions": []} == expected)


def test_any_worker_takes_records_and_shows_the_whole(brokers, worker, browser, tmp_path):
    source, state = simulated(tmp_path / "in.csv", 30_000, keys=12), tmp_path / "state"
    viewer, other = worker(*MODEL, "--partitions", 4, "--http", ":0"), worker()
    wait_for(lambda: len({p["worker"] for p in viewer.snapshot()["partitions"]} - {""}) == 2)
    run("send", source, "--to", other.ingest)
    assert ask(viewer.http, "/v1/records", source.read_bytes())["accepted"] == "30000"
    expected = series("replay", source, source, *MODEL, "--save", state)
    for node in (viewer, other):
        assert node.wait_until_accepted(60_000)["series"] == expected
    assert ask(viewer.http, "/v1/snapshot")["series"] == expected
    metrics = ask(viewer.http, "/metrics")
    assert b"tauline_accepted_records_total{} 60000" in metrics
    subprocess.run(["promtool", "check", "metrics"], input=metrics, check=True)

    questions = "endpoint,load\n" + "".join(f"/e{k},0.5\n" for k in range(13)) + "/e1,many\n"
    alone = run("predict", state, "-", "--output", "json", input=questions).stdout
    assert ask(viewer.http, "/v1/predict", questions)["predictions"] == list(
        map(json.loads, alone.splitlines())
    )
    curves = ask(viewer.http, "/v1/predict?curve=load", "")["predictions"]
    assert sorted(curves, key=lambda one: one["key"]["endpoint"])[0]["curve"] == (
        snapshots("predict", state, "--curve", "load")[0]["curve"]
    )
    assert len(curves) == 12
    dashboard = ask(viewer.http, "/v1/dashboard")
    assert (
        dashboard["matches"] == "12"
        and sum(second["accepted"] for second in dashboard["ingest"]) == 60_000
    )
    for entry in dashboard["entries"]:
        (detail,) = ask(viewer.http, f"/v1/dashboard?chosen={entry['id']}")["details"]
        assert (
            detail["series"] in expected and detail["series"]["key"]["endpoint"] == entry["label"]
        )
        assert len(detail["observations"]) == 300

    browser.get(f"http://{viewer.http}/")
    wait_for(lambda: "60,000 accepted" in browser.find_element(By.ID, "totals").text)
    assert browser.find_element(By.ID, "partitions").text == ""
    other.kill()
    lost = wait_for(lambda: [p for p in viewer.snapshot()["partitions"] if p["stale"]])
    assert len(lost) <= 2 and str(other.process.pid) in lost[0]["worker"]
    assert viewer.snapshot()["series"] == expected
    wait_for(lambda: not any(p["stale"] for p in viewer.snapshot()["partitions"]))
    assert viewer.snapshot()["series"] == expected

    for node in range(3):
        brokers.kill(node)
    wait_for(
        lambda: browser.find_element(By.ID, "partitions").text == "Stale partitions: 0, 1, 2, 3"
    )
    assert b'tauline_partition_stale{partition="3"} 1' in ask(viewer.http, "/metrics")
    assert "has no worker" in ask(viewer.http, "/v1/predict", questions)["predictions"][0]["error"]
    missing = ask(viewer.http, "/v1/predict?curve=load", "")["predictions"]
    assert [answer["code"] for answer in missing] == ["UNAVAILABLE"] * 4


def test_other_producers_follow_the_documented_subjects_and_hash(brokers, worker, schema):
    node = worker("--y", "ms", "--by", "site,zone", "--partitions", 4, "--cluster", "web")

    def publish(body, message_id="", shift=0):
        partition = (zlib.crc32(b"a\xff1") + shift) % 4
        return brokers.request(f"tauline.web.records.{partition}", body, message_id)

    record = b'{"site": "a", "zone": 1, "ms": 5}'
    publish(record, "once")
    assert publish(record, "once")["duplicate"]
    publish(b"site,zone,ms\na,1,6\n")
    frame = schema.Frame(producer=b"mine", sequence=7)
    frame.text.header, frame.text.data = b"site,zone,ms\n", b"a,1,7\n"
    # Also the broker's de-duplication forgets, after two minutes.
    for _ in range(2):
        publish(MAGIC + delimited(frame))
    publish(record, shift=1)
    publish(b"some,other\n1,2\n")
    publish(b"\x00\xff")
    publish(record)

    def shown():
        found = node.snapshot()
        unreadable = sum(int(p["unreadable_messages"]) for p in found["partitions"])
        return found["accepted"], found["rejected_by_reason"], unreadable

    wait_for(lambda: shown() == ("4", {"wrong_partition": "1"}, 2))
    assert node.snapshot()["series"][0]["mean"] == 5.75 and "passed over" in node.log()

    # A producer that loses its connection to a worker sends its frames again.
    frame = schema.Frame(producer=b"direct", sequence=1, text=frame.text)
    for data in (MAGIC + delimited(frame), MAGIC + delimited(frame), b"site,zone,ms\na,1,100\n"):
        with connect(node.ingest) as connection:
            connection.sendall(data)
            connection.shutdown(1)
            while connection.recv(4096):
                pass
    wait_for(lambda: node.snapshot()["series"][0]["max"] == 100)
    assert node.snapshot()["accepted"] == "6"


def test_any_worker_tells_how_far_a_file_has_got(brokers, worker, schema):
    def exchange(node, frame):
        with connect(node.ingest) as connection:
            connection.sendall(MAGIC + delimited(frame))
            replies = connection.makefile("rb")
            assert read_delimited(replies, schema.Reply).HasField("welcome")
            return read_delimited(replies, schema.Reply)

    first, second = worker("--y", "ms", "--by", "site", "--partitions", 2), worker()
    position = schema.FilePosition(file=b"\xff *.>", generation=1, end=8, checksum=7)
    query = schema.Frame(position=schema.FilePosition(file=position.file))
    assert not exchange(second, query).HasField("position")
    text = schema.Text(header=b"site,ms\n", data=b"a,1\nd,2\n")
    assert exchange(first, schema.Frame(text=text, position=position)).accepted == 2
    assert exchange(second, query).position == position
    assert second.wait_until_accepted(2)["accepted"] == "2"


def test_a_hot_key_is_spread_and_merged(brokers, worker, tmp_path):
    source = simulated(tmp_path / "in.csv", 200_000, keys=1)
    model = ("--y", "ms", "--x", "load")
    nodes = [worker(*model, "--partitions", 4, "--spread", "--http", ":0"), worker()]
    run("send", source, "--nats", brokers.urls)
    finals = [node.wait_until_accepted(200_000) for node in nodes]
    assert all(int(partition["sequence"]) > 0 for partition in finals[0]["partitions"])
    (merged,), (exact,) = finals[0]["series"], series("fit", source, *model)
    assert finals[1]["series"] == [merged]
    assert merged["least_squares"]["coefficients"] == pytest.approx(
        exact["least_squares"]["coefficients"], 1e-10
    )
    for found, truth in zip(merged["quantiles"], exact["quantiles"]):
        assert found["lower"] <= truth["value"] <= found["upper"]
    for found, truth in zip(merged["quantile_regressions"], exact["quantile_regressions"]):
        assert found["coefficients"] == pytest.approx(truth["coefficients"], 0.05)
    (answer,) = ask(nodes[0].http, "/v1/predict", "load\n0.5\n")["predictions"]
    assert answer["quantiles"][1]["value"] == pytest.approx(25, 0.1)
    assert ask(nodes[0].http, "/v1/dashboard")["details"][0]["series"] == merged


def test_windows_by_arrival_are_the_same_after_a_takeover(brokers, worker, tmp_path):
    first = worker(
        *MODEL, "--window", "1h", "--every", "10s", "--partitions", 1, "--half-life", "2s"
    )
    for seed in range(2):
        run("send", simulated(tmp_path / f"{seed}.csv", 1000, seed=seed), "--nats", brokers.urls)
        time.sleep(0.5)

    def estimates(node):
        return [
            one | {"window": None}
            for one in node.wait_until_accepted(2000)["series"]
            if not one["window"]["closed"]
        ]

    before = estimates(first)
    first.kill()
    assert estimates(worker()) == before and len(before) == 5


def test_flags_that_disagree_with_the_cluster_are_refused(brokers, worker, tmp_path):
    source, nats = simulated(tmp_path / "in.csv", 10), ("--nats", brokers.urls)
    worker(*MODEL, "--partitions", 2)
    for flags, cause in [
        (("--y", "load"), "another model: one has --y"),
        (("--partitions", 3), "has --partitions 2"),
        (("--spread",), "has no --spread"),
        (("--cluster", "a.b"), "letters, digits or _"),
        (("--state", tmp_path), "excludes"),
    ]:
        assert cause in run("serve", *nats, *flags, status=2).stderr
    assert (
        "start a worker first"
        in run("send", source, *nats, "--cluster", "none", "--retry", "0s", status=1).stderr
    )
    source.write_text("ms,load,endpoint,note\n1,1,a," + "x" * 1_048_000 + "\n")
    assert "max_payload" in run("send", source, *nats, status=1).stderr


def test_senders_and_workers_wait_for_a_cluster_that_is_being_created(brokers, worker, tmp_path):
    source = simulated(tmp_path / "in.csv", 10)
    stream = {"name": "tauline-default-checkpoints", "subjects": ["tauline.default.checkpoints.*"]}
    begin = json.dumps(stream | {"num_replicas": 3, "allow_direct": True}).encode()
    assert "--y" in run("serve", "--nats", brokers.urls, status=1).stderr
    assert "error" not in brokers.request(f"$JS.API.STREAM.CREATE.{stream['name']}", begin)
    with ThreadPoolExecutor() as early:
        sender = early.submit(run, "send", source, "--nats", brokers.urls)
        follower = early.submit(worker)
        time.sleep(6)  # Longer than they wait for a first worker that has not begun.
        worker(*MODEL, "--partitions", 2)
        sender.result()
        assert follower.result().wait_until_accepted(10)["accepted"] == "10"


def test_passwords_and_tls_guard_the_broker(serve, tmp_path):
    (cert, key), (stranger, _) = certificate(tmp_path, "own"), certificate(tmp_path, "other")
    settings = f"""authorization {{ user: u, password: s3cret }}
        tls {{ cert_file: "{cert}", key_file: "{key}", ca_file: "{cert}", verify: true }}"""
    source, secret = simulated(tmp_path / "in.csv", 100), tmp_path / "secret"
    secret.write_text("u:s3cret\n")
    with Brokers(tmp_path, 1, settings).running() as brokers:
        shown, trusted = ("--nats-cert", cert, "--nats-key", key), ("--nats-ca", cert)
        good = ("--nats", brokers.urls, "--nats-credentials", secret)
        node = serve(*MODEL, *good, *shown, *trusted, "--partitions", 1, "--interval", "100ms")
        run("send", source, "--nats", brokers.urls.replace("//", "//u:s3cret@"), *shown, *trusted)
        for flags, cause in [
            (
                ("--nats", brokers.urls.replace("//", "//u:wr0ng@"), *shown, *trusted),
                "Authorization",
            ),
            ((*good, *shown, "--nats-ca", stranger), "SSL"),
            ((*good, *trusted), "cannot connect"),
        ]:
            told = run("send", source, *flags, "--retry", "0s", status=1).stderr
            assert cause in told and "wr0ng" not in told
        assert node.wait_until_accepted(100)["accepted"] == "100"
        assert node.stop() == 0 and "s3cret" not in node.log()


def test_a_busy_cluster_over_tls_equals_a_replay(serve, tmp_path):
    cert, key = certificate(tmp_path, "own")
    source = simulated(tmp_path / "in.csv", 50_000, keys=40)
    files = [shutil.copy(source, tmp_path / f"{copy}.csv") for copy in range(20)]
    with Brokers(tmp_path, 3, f'tls {{ cert_file: "{cert}", key_file: "{key}" }}').running() as tls:
        nats = ("--nats", tls.urls, "--nats-ca", cert)
        node = serve(*MODEL, *nats, "--partitions", 4, "--interval", "100ms")
        run("send", *files, *nats)
        assert node.wait_until_accepted(1_000_000)["series"] == series("replay", *files, *MODEL)
        assert node.stop() == 0


def nkey(*parts):
    body = b"".join(parts)
    return (
        base64.b32encode(body + binascii.crc_hqx(body, 0).to_bytes(2, "little"))
        .decode()
        .rstrip("=")
    )


def jwt(issuer, subject, claims):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    body = {"iss": issuer[1], "sub": subject[1], "iat": 1, "nats": claims | {"version": 2}}
    body["jti"] = hashlib.sha256(subject[1].encode()).hexdigest()
    signed = b".".join(
        encoded(json.dumps(part).encode()) for part in ({"typ": "JWT", "alg": "ed25519-nkey"}, body)
    )
    return (signed + b"." + encoded(issuer[0].sign(signed).signature)).decode()


def test_a_creds_file_opens_a_broker_that_has_an_operator(serve, tmp_path):
    def identity(letter):
        key = SigningKey.generate()
        return key, nkey(bytes([ord(letter) - ord("A") << 3]), bytes(key.verify_key))

    operator, system, account, user = map(identity, "OAAU")
    unlimited = dict.fromkeys(["subs", "data", "payload"], -1)
    limits = unlimited | dict.fromkeys(
        ["conn", "imports", "exports", "disk_storage", "streams", "consumer"], -1
    )
    accounts = {
        system[1]: jwt(operator, system, {"type": "account", "limits": unlimited | {"conn": -1}}),
        account[1]: jwt(operator, account, {"type": "account", "limits": limits}),
    }
    settings = f"""operator: "{jwt(operator, operator, {"type": "operator"})}"
        system_account: {system[1]}
        resolver: MEMORY
        resolver_preload: {json.dumps(accounts, indent=1)}"""
    creds, seed = tmp_path / "user.creds", nkey(bytes([0x95, 0]), bytes(user[0]))
    creds.write_text(
        f"-----BEGIN NATS USER JWT-----\n{jwt(account, user, {'type': 'user'} | unlimited)}\n"
        "------END NATS USER JWT------\n\n"
        f"-----BEGIN USER NKEY SEED-----\n{seed}\n------END USER NKEY SEED------\n"
    )
    source = simulated(tmp_path / "in.csv", 100)
    with Brokers(tmp_path, 1, settings).running() as brokers:
        flags = ("--nats", brokers.urls, "--nats-credentials", creds)
        node = serve(*MODEL, *flags, "--partitions", 1, "--interval", "100ms")
        assert "Authorization" in run("send", source, *flags[:2], status=1).stderr
        run("send", source, *flags)
        assert node.wait_until_accepted(100)["accepted"] == "100" and node.stop() == 0
