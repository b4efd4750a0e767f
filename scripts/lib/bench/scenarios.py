# SPDX-License-Identifier: GPL-2.0
"""Native measurements of urbd alone. Each gives a Markdown table."""
import argparse
import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path
from statistics import mean, median

from fio import ROWS, Options, fio, job_file, timed
from measure import fill
from peers import Site, Urbd
from report import against_target, markdown, with_spread
from system import GIB, Failure, progress, run

IMAGES = 64
IMAGES_TARGET = 0.8
RESTART_TARGET_MS = 1000


@contextlib.contextmanager
def fresh_store(args: argparse.Namespace, work: Path, size: int):
    store = work / "store"
    with contextlib.ExitStack() as stack:
        stack.callback(store.unlink, missing_ok=True)
        yield Urbd(Site(work, store, size, args.set, stack), store, size)


def many_images(args: argparse.Namespace, work: Path) -> str:
    """One image of 1 GiB, against 64 that hold as much between them."""
    lines = []
    with fresh_store(args, work, 4 * GIB) as urbd:
        one = urbd.create("one", GIB)
        many = [urbd.create(f"many{n}", GIB // IMAGES) for n in range(IMAGES)]
        fill(one)
        fill(*many)
        for row in args.rows:
            load = ROWS[row].options() | timed(args.seconds)
            alone, together, shares = [], [], []
            for turn in range(args.rounds):
                progress(f"Round {turn + 1} {row}")
                alone.append(fio(one | load)[0]["iops"])
                jobs = fio(*(image | load for image in many))
                counts = [job["total_ios"] for job in jobs]
                longest = max(job["runtime"] for job in jobs) / 1000
                together.append(sum(counts) / longest)
                shares.append(min(counts) / mean(counts))
            lines.append([row, with_spread(alone), with_spread(together),
                          against_target(median(together) / median(alone),
                                         IMAGES_TARGET),
                          f"{min(shares):.2f}"])
    return markdown(["", "One image", f"{IMAGES} images, total",
                     "Ratio (target)", "Slowest image, of the mean"], lines)


def outage(urbd: Urbd, image: Options, seconds: float) -> float:
    """Milliseconds from kill -9 under load to a finished write and read."""
    job = urbd.site.directory / "load.fio"
    job.write_text(job_file([image | ROWS["rw32"].options() | timed(3600)]))
    load = subprocess.Popen(["fio", job], stdout=subprocess.DEVNULL,
                            stderr=subprocess.DEVNULL)
    try:
        time.sleep(seconds)
        if load.poll() is not None:
            raise Failure("the load ended before the daemon was killed")
        started = time.monotonic()
        os.kill(urbd.pid, signal.SIGKILL)
        urbd.start()
        run("qemu-io", "-f", "raw", "-c", "write -P 7 0 4k",
            "-c", "read 1M 4k", image["uri"])
        return (time.monotonic() - started) * 1000
    finally:
        load.kill()
        load.wait()


def restart(args: argparse.Namespace, work: Path) -> str:
    lines = []
    for row in args.rows:
        size = (args.large if row == "large" else 1) * GIB
        progress(f"Writing {size // GIB} GiB at random")
        with fresh_store(args, work, size + 2 * GIB) as urbd:
            image = urbd.create("bench", size)
            fio(image | ROWS["rw32"].options())
            times = [outage(urbd, image, args.seconds)
                     for _ in range(args.rounds)]
        verdict = "met" if max(times) <= RESTART_TARGET_MS else "**missed**"
        lines.append([f"{size // GIB} GiB", f"{median(times):.0f}",
                      f"{max(times):.0f}", f"{RESTART_TARGET_MS}, {verdict}"])
    return markdown(["Written at random", "Median, ms", "Worst, ms", "Target"],
                    lines)
