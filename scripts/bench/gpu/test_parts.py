"""The parts that run tests."""

import importlib.util
import sys
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from common import BUILD

from gpu.processes import CheckError, Deadline, run

TESTS = Path(__file__).resolve().parents[3] / "tests" / "trainer" / "device"
# The file of each, and which of its tests.
TEST_PARTS = {
    "kernels": None,
    "commands": ("test_gpu_commands.py", ""),
    "defaults": ("test_gpu_defaults.py", ""),
    "training": ("test_gpu_training.py", " and not sixteen_bits and not two_gpus"),
    "precision": ("test_gpu_training.py", " and sixteen_bits"),
    "nccl": ("test_gpu_group.py", ""),
    "ranks": ("test_gpu_training.py", " and two_gpus"),
}


def kernel_tests(report: Path, is_simulated: bool) -> tuple[list[object], dict[str, str]]:
    module = BUILD / ("tests/bin/simulated-gpu.so" if is_simulated else "bin/shardwave-cuda.so")
    variables = {"SHARDWAVE_GPU_MODULE": str(module)}
    if importlib.util.find_spec("shardwave_train"):
        variables = importlib.import_module("shardwave_train").environment() | variables
    program = BUILD / "tests/bin/device_test"
    return [program, "--gtest_filter=Device.*", "--gtest_brief=1", f"--gtest_output=xml:{report}"], variables


def python_tests(part: str, report: Path, is_simulated: bool) -> tuple[list[object], dict[str, str]]:
    file, selection = TEST_PARTS[part] or ("", "")
    kind = "simulated" if is_simulated else "real"
    command: list[object] = [sys.executable, "-m", "pytest", "-v", "--tb=short", "-p", "no:cacheprovider"]
    command += [
        TESTS / file,
        "-k",
        kind + selection,
        f"--junitxml={report}",
        f"--basetemp={report.parent}/tests",
    ]
    # Whatever plugins the host has are not for these tests.
    return command, {"SHARDWAVE_SLOW": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


def outcomes_in(report: Path) -> dict[str, Any]:
    cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
    failures = {
        case.get("name"): (fault.text or "")[-3000:]
        for case in cases
        for fault in case
        if fault.tag in ("failure", "error")
    }
    skipped = {case.get("name"): reason.get("message") for case in cases for reason in case.iter("skipped")}
    return {
        "tests_passed": len(cases) - len(failures) - len(skipped),
        "failures": failures,
        "skipped": skipped,
    }


def run_tests(part: str, folder: Path, deadline: Deadline, is_simulated: bool) -> dict[str, Any]:
    report = folder / "report.xml"
    command, variables = (
        python_tests(part, report, is_simulated) if TEST_PARTS[part] else kernel_tests(report, is_simulated)
    )
    error = None
    try:
        run(command, folder / "log", deadline, variables)
    except CheckError as fault:
        error = str(fault)
    outcomes = outcomes_in(report)
    # Only a machine with one GPU has a reason to skip a whole part.
    if not error and not outcomes["tests_passed"] and part != "ranks":
        error = "no test ran"
    return {"passed": error is None, "error": error} | outcomes
