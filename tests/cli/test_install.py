"""Uses the build as its users do: outside the checkout."""

import shutil
import subprocess
from pathlib import Path

from harness import ENGEL, ROOT, TAULINE

BUILD = Path(TAULINE).parent


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_and_run(folder, finding, source, target, *flags):
    (folder / "main.cpp").write_text(source)
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.25)\nproject(app)\n{finding}\n"
        f"add_executable(app main.cpp)\ntarget_link_libraries(app PRIVATE {target})\n"
    )
    output("cmake", "-G", "Ninja", "-S", folder, "-B", folder / "build", *flags)
    output("cmake", "--build", folder / "build", "--parallel", "2")
    return output(folder / "build/app")


def test_the_package_runs_the_main_job(tmp_path):
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("tauline_*.deb")
    assert "libprotobuf32" in output("dpkg-deb", "--field", package, "Depends")
    output("dpkg-deb", "--extract", package, tmp_path / "root")
    shutil.copy(ENGEL, tmp_path)
    job = ("root/usr/bin/tauline", "replay", "engel.csv", "--y", "y", "--x", "income")
    assert "0.560181" in output(*job, cwd=tmp_path)
    unit = (tmp_path / "root/usr/lib/systemd/system/tauline.service").read_text()
    assert "ExecStart=/usr/bin/tauline serve" in unit


def test_a_program_builds_against_the_installed_library(tmp_path):
    output("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    source = (ROOT / "docs/examples/estimators.cpp").read_text()
    where = f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix"
    printed = build_and_run(
        tmp_path, "find_package(tauline REQUIRED)", source, "tauline::engine", where
    )
    assert "records: 10000" in printed


def test_a_program_builds_against_a_git_url(tmp_path):
    commit = output("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    finding = (
        "include(FetchContent)\n"
        f"FetchContent_Declare(tauline GIT_REPOSITORY file://{ROOT} GIT_TAG {commit})\n"
        "FetchContent_MakeAvailable(tauline)"
    )
    source = """#include <iostream>
        #include <tauline/quantile_sketch.hpp>
        int main() {
          tauline::QuantileSketch sketch;
          for (double value : {3, 1, 2}) sketch.add(value);
          std::cout << sketch.quantile(0.5)->value;
        }"""
    assert build_and_run(tmp_path, finding, source, "tauline::estimators") == "2"
