# SPDX-License-Identifier: GPL-2.0
"""Runs the stages of scripts/test as jobs side by side, and counts results.

A test passes only by printing "ok". One that was planned and never reported
has failed; so has a job that exits badly or tests nothing. A skipped test has
failed too, except that an ordinary user is only told of it: some need root.
"""
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

CORES = len(os.sched_getaffinity(0))
LOGS = Path("build/logs")
JOB_SECONDS = int(os.environ.get("URBD_JOB_SECONDS", 1200))
FUZZ_SECONDS = int(os.environ.get("URBD_FUZZ_SECONDS", 5))
MAX_GUESTS = 4
# The optimizer finds what the linters' syntax check cannot.
OPTIMIZED = "WERROR=1", "all", "tools"

running: set[subprocess.Popen] = set()
stopping = threading.Event()


@dataclass
class Job:
    name: str
    command: list[str]
    planned: int = 0  # at least; the job's own TAP plans may say more


@dataclass
class Result:
    passed: int
    failures: list[str]


def count(job: Job, output: str, status: int) -> Result:
    results = re.findall(r"^(?:not )?ok \d+.*", output, re.M)
    skipped = [x for x in results if re.search(r"#\s*(skip|todo)", x, re.I)]
    failures = [x for x in results if x.startswith("not") and x not in skipped]
    passed = len(results) - len(failures) - len(skipped)
    if os.geteuid() == 0:
        failures += skipped
    elif skipped:
        print(f"SKIPPED in {job.name}:", *skipped, sep="\n    ", flush=True)
    planned = sum(map(int, re.findall(r"^1\.\.(\d+)", output, re.M)))
    missing = max(planned, job.planned, 1) - len(results)
    failures += ["a planned test gave no result"] * missing
    if status and not failures:
        failures.append(f"exit status {status}")
    return Result(passed, failures)


def end(process: subprocess.Popen) -> None:
    """Lets a job clean up after itself, and then insists."""
    try:
        os.killpg(process.pid, signal.SIGTERM)
        process.wait(15)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
    except ProcessLookupError:
        pass


def run(job: Job) -> tuple[Result, str]:
    if stopping.is_set():
        return Result(0, ["interrupted"]), ""
    path = LOGS / f"{job.name.replace('/', '-')}.log"
    path.unlink(missing_ok=True)
    started = time.monotonic()
    with path.open("a") as log:
        process = subprocess.Popen(job.command, stdin=subprocess.DEVNULL,
                                   stdout=log, stderr=log,
                                   start_new_session=True)
        running.add(process)
        try:
            status = process.wait(JOB_SECONDS)
        except subprocess.TimeoutExpired:
            end(process)
            log.write(f"\nNot done after {JOB_SECONDS} s\n")
            status = 124
        running.discard(process)
    output = path.read_text(errors="replace")
    result = count(job, output, status)
    report = (f"{'FAIL' if result.failures else 'ok  '} {job.name}: "
              f"{result.passed} of {result.passed + len(result.failures)} "
              f"in {time.monotonic() - started:.0f} s")
    if result.failures:
        lines = [x for x in output.splitlines() if not x.startswith("ok ")]
        report += "".join(f"\n    {line}" for line in lines[-200:])
        report += f"\n    The whole output is in {path}"
    return result, report


def make(*arguments: str) -> None:
    subprocess.run(["make", "-s", f"-j{CORES}", *arguments], check=True)


def prepare(script: str, *arguments: str) -> None:
    subprocess.run([f"scripts/lib/{script}", *arguments], check=True,
                   stdout=subprocess.DEVNULL)


def files(directory: str, pattern: str) -> list[Path]:
    return sorted(Path(directory).glob(pattern))


def in_guest(name: str, kernel: str, commands: list[list[str]],
             planned: int) -> Job:
    leaks = [["scripts/lib/find-leaks"]] if kernel == "test" else []
    script = "".join(f"{shlex.join(command)} || status=1; "
                     for command in commands + leaks)
    return Job(name, ["scripts/guest", f"--kernel={kernel}",
                      f"--timeout={JOB_SECONDS - 20}",
                      f"--console={LOGS}/{name}.console", "bash", "-c",
                      f"status=0; {script} exit $status"],
               planned + len(leaks))


def kernel_for(path: Path) -> str:
    """The checkers slow a guest severalfold, so in the quick run they watch
    only the module's own tests. No other kernel injects faults."""
    if path.name == "module-allocations.sh":
        return "test"
    checked = path.name.startswith("module-") or os.environ.get("URBD_SOAK")
    return os.environ.get("URBD_KERNEL") or ("test" if checked else "stock")


def guest_stage() -> list[Job]:
    """Deals the tests out to several guests, since one fills only a core."""
    make(*OPTIMIZED)
    jobs = []
    for kernel in "test", "stock", "oldest":
        tests = [(str(path), name)
                 for path in files("selftests/guest", "*.sh")
                 if kernel_for(path) == kernel
                 for name in subprocess.check_output([path, "--list"],
                                                     text=True).split()]
        if tests:
            prepare("../guest", f"--kernel={kernel}", "--describe")
        guests = min(CORES, MAX_GUESTS, len(tests))
        for index in range(guests):
            share = tests[index::guests]
            commands: dict[str, list[str]] = {}
            for path, name in share:
                commands.setdefault(path, [path]).append(name)
            jobs.append(in_guest(f"guest-{kernel}-{index + 1}", kernel,
                                 list(commands.values()), len(share)))
    return jobs


def kunit_stage() -> list[Job]:
    prepare("test-kernel")
    return [in_guest("kunit", "test", [["scripts/lib/run-kunit"]], 1)]


def lint_stage() -> list[Job]:
    prepare("test-kernel")
    prepare("debian-kernel", "6.1")
    prepare("debian-kernel", "6.12")
    return [Job("lint", ["scripts/lint"])]


def host_stage() -> list[Job]:
    prepare("debian-kernel", "6.12")
    make(*OPTIMIZED)
    make("FLAVOR=asan", "all", "tests")
    folders = ["soak", "host"] if os.environ.get("URBD_SOAK") else ["host"]
    return [Job(f"{folder}/{path.stem}", [str(path)]) for folder in folders
            for path in files(f"selftests/{folder}", "*.sh")]


def unit_stage() -> list[Job]:
    make("FLAVOR=asan", "all", "tests")
    jobs = [Job(f"unit/{path.stem}", ["env", "CMOCKA_MESSAGE_OUTPUT=TAP",
                                      f"build/asan/tests/{path.stem}"])
            for path in files("userspace/tests", "*.c")]
    if os.environ.get("URBD_SOAK"):
        simulate = "build/tests/tools/simulate"
        make(simulate)
        jobs.insert(0, Job("simulate", [
            "sh", "-c", f"{simulate} --crashes 100000 && echo ok 1"]))
    return jobs


def fuzz_stage() -> list[Job]:
    make("FLAVOR=fuzz", "fuzzers")
    return [Job(f"fuzz/{path.stem}",
                ["scripts/lib/run-fuzzer", path.stem, str(FUZZ_SECONDS)])
            for path in files("userspace/tests/fuzz", "*.c")]


# Longest first, so that the cores finish together.
STAGES = {"guest": guest_stage, "lint": lint_stage, "host": host_stage,
          "unit": unit_stage, "kunit": kunit_stage, "fuzz": fuzz_stage}


def plan(stages: list[str], total: Result) -> list[Job]:
    jobs = []
    for stage in stages:
        print(f"Preparing {stage}", flush=True)
        try:
            found = STAGES[stage]()
        except (subprocess.CalledProcessError, OSError) as error:
            total.failures.append(f"{stage}: {error}")
            continue
        if not found:
            total.failures.append(f"{stage}: no tests")
        jobs += found
    return jobs


def run_all(jobs: list[Job], total: Result) -> None:
    print(f"Running {len(jobs)} jobs on {CORES} cores", flush=True)
    # Many jobs spend half their time waiting for a disk or a cluster.
    with ThreadPoolExecutor(CORES + 1) as pool:
        try:
            futures = {pool.submit(run, job): job for job in jobs}
            for future in as_completed(futures):
                result, report = future.result()
                print(report, flush=True)
                total.passed += result.passed
                total.failures += [f"{futures[future].name}: {failure}"
                                   for failure in result.failures]
        finally:
            stopping.set()
            for process in list(running):
                end(process)


def main() -> int:
    for stage in sys.argv[1:]:
        if stage not in STAGES:
            sys.exit(f"test: no stage '{stage}'; choose from "
                     f"{', '.join(STAGES)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    LOGS.mkdir(parents=True, exist_ok=True)
    total = Result(0, [])
    try:
        stages = [s for s in STAGES if s in (sys.argv[1:] or STAGES)]
        run_all(plan(stages, total), total)
    except KeyboardInterrupt:
        total.failures.append("interrupted")
    for failure in dict.fromkeys(total.failures):
        print(f"FAILED {failure}")
    print(f"{total.passed} passed, {len(total.failures)} failed")
    return 1 if total.failures else 0


if __name__ == "__main__":
    sys.exit(main())
