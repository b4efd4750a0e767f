# SPDX-License-Identifier: GPL-2.0
"""Running programs, and reading what they cost."""
import ctypes
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import Callable

TOP = Path(__file__).resolve().parents[3]
MIB = 1 << 20
GIB = 1 << 30
PATIENCE = 900  # seconds, for any one command


class Failure(Exception):
    pass


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def run(*command: object, stdin: str = "",
        stdout: int = subprocess.PIPE) -> str:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, input=stdin, stdout=stdout, text=True,
                              stderr=subprocess.PIPE, timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        raise Failure(f"{shlex.join(words)} is not done after {PATIENCE} s; "
                      f"has a server died?\n{stdin}") from None
    output = done.stdout or ""
    if done.returncode:
        raise Failure(f"{shlex.join(words)} exited with {done.returncode}:\n"
                      f"{output[-2000:]}{done.stderr}")
    return output


def stopwatch(action: Callable[..., object], *arguments: object) -> float:
    """How many milliseconds the call takes."""
    started = time.monotonic()
    action(*arguments)
    return (time.monotonic() - started) * 1000


def prewrite(path: Path, size: int) -> None:
    """A filesystem's first write to an extent costs more than later ones."""
    run("dd", "if=/dev/zero", f"of={path}", "bs=4M", f"count={size}",
        "iflag=count_bytes", "oflag=direct", "conv=fsync")


def proc_field(pid: int, file: str, name: str) -> int:
    text = Path(f"/proc/{pid}/{file}").read_text()
    return int(re.findall(rf"^{name}:\s*(\d+)", text, re.M)[0])


def cpu_seconds(pid: int) -> float:
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise Failure(f"process {pid} has gone")
    return time.clock_gettime(clock.value)


def bytes_written(pid: int) -> int:
    return proc_field(pid, "io", "write_bytes")


def peak_memory(pid: int) -> int:
    return proc_field(pid, "status", "VmHWM") * 1024


def describe_machine(directory: Path) -> str:
    model = re.findall(r"^model name\s*: (.*)",
                       Path("/proc/cpuinfo").read_text(), re.M)
    filesystem = run("findmnt", "-no", "FSTYPE", "-T", directory).split()[-1]
    return (f"{len(os.sched_getaffinity(0))} CPUs ({''.join(model[:1])}), "
            f"Linux {os.uname().release}, files on {filesystem}")
