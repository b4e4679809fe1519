"""Files that released versions wrote, against the snapshots that those versions gave."""

import json
import shutil

import pytest
from harness import ROOT, csv_rows, series, simulated, snapshots

STORED = ROOT / "tests/data/format1"
STATES = sorted(path.stem for path in STORED.glob("*.state"))
# A record log, and the records that a state has put off, are forecast anew; forecasts may improve.
FROM_FORECASTS = {"forecast_loss", "coverage", "exceedances"}


def assert_holds(found, stored, ignored=()):
    """Later versions may add fields; instruction sets differ in the last digits."""
    if isinstance(stored, dict):
        for name in stored.keys() - ignored:
            assert_holds(found[name], stored[name], ignored)
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_holds(*pair, ignored)
    else:
        assert found == (
            pytest.approx(stored, rel=1e-7, abs=1e-9) if isinstance(stored, float) else stored
        )


def stored_snapshots(name):
    return [json.loads(line) for line in (STORED / f"{name}.json").open()]


@pytest.mark.parametrize("name", STATES)
def test_a_state_opens_whole_and_stays_so_when_saved_again(name, tmp_path):
    again = tmp_path / "again.state"
    for path in (STORED / f"{name}.state", again):
        assert_holds(
            snapshots("merge", path, "--save", again), stored_snapshots(name), FROM_FORECASTS
        )


def test_a_folder_recovers(serve, tmp_path):
    state = shutil.copytree(STORED / "folder", tmp_path / "state")
    assert_holds(snapshots("replay", state), stored_snapshots("folder"), FROM_FORECASTS)
    assert_holds([serve("--state", state).snapshot()], stored_snapshots("folder"), FROM_FORECASTS)


def test_a_state_gets_a_baseline_from_its_sample():
    (answer,) = csv_rows("predict", STORED / "keys.state", "-", input="endpoint,load\n/e0,0.5\n")
    assert float(answer["q0.5"]) == pytest.approx(10 + 30 * 0.5, 0.1)


def test_a_state_goes_on_learning_and_forecasts_from_its_first_record(tmp_path):
    source = simulated(tmp_path / "in.csv", 2000, seed=1)
    resumed = ("replay", source, "--resume", STORED / "keys.state")
    before = sum(int(found["count"]) for found in stored_snapshots("keys")[0]["series"])
    assert sum(int(found["count"]) for found in series(*resumed)) == before + 2000
    for row in csv_rows(*resumed, "--forecasts", "-"):
        assert 3 < float(row["q0.5"]) < 60
