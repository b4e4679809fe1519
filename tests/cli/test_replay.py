import csv
import gzip
import os
import pty
import resource
import subprocess
import time

import pytest
from google.protobuf import json_format
from harness import (
    ENGEL,
    MAGIC,
    MODEL,
    command,
    delimited,
    needs_plain_build,
    run,
    series,
    simulated,
    snapshots,
)

ENGEL_MODEL = ("--y", "y", "--x", "income")


@pytest.mark.parametrize("verb", ["replay", "fit"])
def test_engel_matches_koenker_and_bassett(verb):
    levels = series(verb, ENGEL, *ENGEL_MODEL)[0]["quantile_regressions"]
    expected = [(110.1416, 0.401766), (81.4822, 0.560181), (67.3509, 0.686299)]
    assert [level["coefficients"] for level in levels] == [
        pytest.approx(e, rel=2e-6) for e in expected
    ]
    table = run(verb, ENGEL, *ENGEL_MODEL).stdout
    assert "0.560181 ±" in table and "235 accepted, 0 rejected" in table


def test_forecasts_are_in_order_where_the_lines_cross():
    printed = run(
        "replay", "-", *ENGEL_MODEL, "--forecasts", "-", input=ENGEL.read_text() + "100,50\n"
    )
    last = list(csv.DictReader(printed.stdout.splitlines()))[-1]
    assert float(last["q0.1"]) <= float(last["q0.5"]) <= float(last["q0.9"])


def test_forecast_rows_agree_with_the_snapshot(tmp_path):
    source, out = simulated(tmp_path / "in.csv", 3000, keys=2), tmp_path / "out.csv"
    first = series("replay", source, *MODEL, "--time", "time", "--forecasts", out)[0]
    rows = list(csv.DictReader(out.open()))
    assert [float(row["y"]) for row in rows] == [
        float(row["ms"]) for row in csv.DictReader(source.open())
    ]
    assert rows[0]["time"] == "2024-01-01T00:00:00Z" and rows[0]["q0.5"] == rows[0]["mean"] == ""
    own = [row for row in rows if row["endpoint"] == "/e0"][1:]
    above = [row for row in own if float(row["y"]) > float(row["q0.9"])]
    assert above == [row for row in own if row["outside"] == "above"]
    assert int(first["exceedances"]["above"]) == len(above)
    assert float(above[-1]["y"]) in [latest["y"] for latest in first["exceedances"]["latest"]]
    losses = [abs(float(row["y"]) - float(row["q0.5"])) / 2 for row in own]
    assert first["quantile_regressions"][1]["forecast_loss"] == pytest.approx(
        sum(losses) / len(losses)
    )


def test_json_output_is_the_protobuf_mapping(schema):
    text = 't,y,x,k\n1.5,1e300,0,"a\\""\x01\u00e9<"\n' + "".join(
        f"2,{i % 7},{i},b\n" for i in range(99)
    )
    flags = ("--y", "y", "--x", "x", "--by", "k", "--time", "t", "--window", "1m")
    (printed,) = snapshots("replay", "-", *flags, input=text + "bad\n")
    parsed = json_format.ParseDict(printed, schema.Snapshot())
    assert parsed.series[0].key["k"] == 'a\\"\x01\u00e9<'
    assert printed == json_format.MessageToDict(
        parsed, including_default_value_fields=True, preserving_proto_field_name=True
    )


def test_the_instruction_set_can_be_lowered():
    plain = os.environ | {"TAULINE_SIMD": "baseline"}
    assert "(baseline)" in run("--version", env=plain).stdout
    fits = [series("replay", ENGEL, *ENGEL_MODEL, env=env)[0] for env in (plain, None)]
    losses = [[level["forecast_loss"] for level in fit["quantile_regressions"]] for fit in fits]
    assert losses[0] == pytest.approx(losses[1], rel=1e-9)
    # The baseline has no fused multiply-add, which shows in the last digits.
    assert fits[0] != fits[1] or "(baseline)" in run("--version").stdout


def test_key_text_stays_text(tmp_path):
    text = 'y,key\n1,"=HYPERLINK(""x"")"\n2,"\x1b[2Ja,b"\n3,-5\n'
    table = run(
        "replay", "-", "--y", "y", "--by", "key", "--forecasts", tmp_path / "f", input=text
    ).stdout
    assert "\x1b" not in table and "\\x1b[2Ja,b" in table
    keys = [row["key"] for row in csv.DictReader((tmp_path / "f").open())]
    assert keys == ['\'=HYPERLINK("x")', "\x1b[2Ja,b", "-5"]


@pytest.mark.parametrize("tau", ["0", "1", "95", "-0.1", "NaN", "half"])
def test_bad_levels_are_refused_at_the_start(tau):
    error = run("replay", ENGEL, "--y", "y", f"--tau={tau}", status=2).stderr
    assert "--tau" in error and (tau != "95" or "0.95" in error)


def test_bad_records_are_reported_by_line_at_a_limited_rate():
    done = run("replay", "-", "--y", "y", input="y\n1\n" + "inf\n" * 5000)
    assert "line 3: 'y' is inf" in done.stderr and "4990 more" in done.stderr
    assert "1 accepted, 5000 rejected: 5000 not_finite" in done.stdout


@pytest.mark.parametrize("flag", ["--x", "--by"])
@pytest.mark.parametrize(
    "a, b", [("GET", "get"), ("caf\u00e9", "cafe\u0301"), ("\u00c4", "\u00e4")]
)
def test_values_spelled_almost_alike_get_a_warning(flag, a, b):
    done = run("replay", "-", "--y", "y", flag, "verb", input=f"y,verb\n1,{a}\n1,put\n2,{b}\n")
    assert f"'{a}' and '{b}'" in done.stderr and "put" not in done.stderr


def test_strict_stops_at_the_first_bad_record():
    done = run("replay", "-", "--y", "y", "--strict", input="y\n1\nx\nz\n", status=1)
    assert "line 3" in done.stderr and "line 4" not in done.stderr and not done.stdout


@pytest.mark.parametrize("text", ["", "y\n", "y\nNA\n"])
def test_a_run_that_accepts_nothing_fails(text):
    assert "record" in run("replay", "-", "--y", "y", input=text, status=1).stderr


def test_outputs_never_replace_inputs_and_failures_to_write_are_errors(tmp_path):
    source = simulated(tmp_path / "in.csv", 10)
    before = source.read_text()
    for flag in ("--forecasts", "--save"):
        run("replay", source, *MODEL, flag, f"{tmp_path}/./in.csv", status=2)
    assert source.read_text() == before
    assert (
        "No space left"
        in run("replay", source, *MODEL, "--forecasts", "/dev/full", status=1).stderr
    )


@pytest.mark.parametrize("compressor", ["gzip", "zstd"])
def test_compressed_files_read_whole_or_fail(tmp_path, compressor):
    source, packed = simulated(tmp_path / "in.csv", 50_000), tmp_path / "packed"
    data = source.read_bytes()
    pack = (
        gzip.compress
        if compressor == "gzip"
        else lambda part: subprocess.check_output(["zstd"], input=part)
    )
    packed.write_bytes(pack(data[:1000]) + pack(data[1000:]))
    assert series("replay", packed, *MODEL) == series("replay", source, *MODEL)
    packed.write_bytes(packed.read_bytes()[:-5])
    assert "cut short" in run("replay", packed, *MODEL, status=1).stderr


def test_protobuf_batches_give_the_series_of_the_text(tmp_path, schema):
    rows, stream = list(csv.DictReader(ENGEL.open())), MAGIC
    for part in (rows[:100], rows[100:]):
        frame = schema.Frame()
        for name in ("income", "y"):
            frame.batch.columns.add(name=name, numbers=[float(row[name]) for row in part])
        stream += delimited(frame)
    (tmp_path / "in").write_bytes(stream)
    assert series("replay", tmp_path / "in", *ENGEL_MODEL) == series("replay", ENGEL, *ENGEL_MODEL)


def test_series_are_the_same_at_any_thread_count_and_across_a_resume(tmp_path):
    source = simulated(tmp_path / "in.csv", 60_000)
    whole = series("replay", source, *MODEL, "--threads", 1)
    assert series("replay", source, *MODEL, "--threads", 7) == whole
    header, *rows = source.read_text().splitlines(keepends=True)
    run("replay", "-", *MODEL, "--save", tmp_path / "s", input=header + "".join(rows[:12_345]))
    assert (
        series("replay", "-", "--resume", tmp_path / "s", input=header + "".join(rows[12_345:]))
        == whole
    )
    assert "--x" in run("replay", source, "--y", "ms", "--resume", tmp_path / "s", status=2).stderr


def test_merge_counts_past_32_bits_and_refuses_other_models(tmp_path):
    for name, text, tau in [
        ("a", "1,3e9", "0.5,0.9"),
        ("b", "2,2e9", "0.5,0.9"),
        ("c", "2,1", "0.5"),
    ]:
        run(
            "replay",
            "-",
            "--y",
            "y",
            "--weight",
            "w",
            "--tau",
            tau,
            "--save",
            tmp_path / name,
            input=f"y,w\n{text}",
        )
    run("merge", tmp_path / "a", tmp_path / "b", "--save", tmp_path / "a")
    assert [q["value"] for q in series("merge", tmp_path / "a")[0]["quantiles"]] == [1, 2]
    assert "--tau 0.5,0.9" in run("merge", tmp_path / "a", tmp_path / "c", status=1).stderr


def test_windows_are_the_same_at_any_speed():
    records = zip([0, 10, 20, 60, 70, 80], [1, 2, 3, 10, 20, 30])
    text = "t,y\n" + "".join(f"{1704067200 + t},{y}\n" for t, y in records)
    flags = ("replay", "-", "--y", "y", "--tau", "0.5", "--time", "t", "--window", "60s")
    flat_out = snapshots(*flags, input=text)
    assert [window["series"][0]["quantiles"][0]["value"] for window in flat_out] == [2, 20]
    start = time.monotonic()
    assert snapshots(*flags, "--speed", "200x", input=text) == flat_out
    assert time.monotonic() - start >= 0.4
    assert (
        "--time" in run("replay", "-", "--y", "y", "--window", "60s", input=text, status=1).stderr
    )


def test_progress_shows_on_a_terminal_only(tmp_path):
    flags = (
        "replay",
        simulated(tmp_path / "in.csv", 1000),
        *MODEL,
        "--time",
        "time",
        "--speed",
        "12x",
    )
    ours, theirs = pty.openpty()
    subprocess.run(command(*flags), stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    assert b" records, " in os.read(ours, 10_000)
    assert run(*flags).stderr == ""


def peak_megabytes(producer, *flags):
    with subprocess.Popen(["awk", f"BEGIN {{ {producer} }}"], stdout=subprocess.PIPE) as source:
        child = subprocess.Popen(command(*flags), stdin=source.stdout, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return usage.ru_maxrss * 1024 / 1e6


@needs_plain_build
def test_memory_does_not_grow_with_rows():
    def peak(rows):
        producer = f'print "y,x"; for (i = 0; i < {rows}; i++) print rand() "," rand()'
        return peak_megabytes(producer, "replay", "-", "--y", "y", "--x", "x")

    assert peak(4_000_000) < peak(400_000) + 10


@needs_plain_build
def test_each_10000_keys_of_100_records_take_under_a_tenth_of_2_gigabytes():
    def peak(keys):
        names = ",".join(f"x{j}" for j in range(10))
        producer = (
            f'print "key,y,{names}"; for (i = 0; i < {100 * keys}; i++) {{ '
            f'printf "%d", i % {keys}; '
            'for (j = 0; j < 11; j++) printf ",%d", 1000 * rand(); print "" }'
        )
        return peak_megabytes(producer, "replay", "-", "--y", "y", "--x", names, "--by", "key")

    few = peak(5000)
    assert few < 250 and peak(15_000) - few < 190


@needs_plain_build
def test_endless_input_past_a_limit_is_refused_under_a_memory_cap():
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (200_000_000, 200_000_000))

    for start, cause in [
        ("", "limit"),
        ("y\\n", "line 2: longer than the limit"),
        ('{\\"y\\":', "limit"),
    ]:
        with subprocess.Popen(
            f"printf '{start}'; tr '\\0' 1 < /dev/zero", shell=True, stdout=subprocess.PIPE
        ) as source:
            error = run(
                "replay",
                "-",
                "--y",
                "y",
                "--threads",
                2,
                stdin=source.stdout,
                preexec_fn=cap,
                status=1,
            ).stderr
        assert cause in error
