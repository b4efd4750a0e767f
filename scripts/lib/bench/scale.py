# SPDX-License-Identifier: GPL-2.0
"""What users do, at a tenth of a large size and at all of it."""
import argparse
import contextlib
import json
import os
import random
import resource
import signal
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator

from clients import BLOCK, Control, Disk
from commands import fill_urbd, in_parallel
from peers import Site, Urbd, end_process
from report import markdown, number
from system import (GIB, MIB, cpu_seconds, peak_memory, proc_field, progress,
                    run, stopwatch)

TIB = 1 << 40
BYSTANDER_PAUSE = 0.01
WRITES = 2000  # to a large image or store, at either size
OLDEST = 500  # snapshots that are removed, at either size


@dataclass
class Cost:
    work: int  # how many times as much there is to do at the full size
    amount: float  # milliseconds, or MiB
    cpu: float | None = None
    stall: float | None = None


class Bystander(threading.Thread):
    """Writes and reads an image of its own, and keeps its longest wait."""

    def __init__(self, disk: Disk) -> None:
        super().__init__(daemon=True)
        self.disk, self.longest = disk, 0.0
        self.leave = threading.Event()
        self.start()

    def run(self) -> None:
        while not self.leave.wait(BYSTANDER_PAUSE):
            started = time.monotonic()
            self.disk.write(0)
            self.disk.read(0)
            self.longest = max(self.longest, time.monotonic() - started)


class Trial:
    """One store at one size, and what each step has cost there."""

    def __init__(self, urbd: Urbd) -> None:
        self.urbd = urbd
        self.costs: dict[str, Cost] = {}
        self.random = random.Random(1)
        urbd.create("bystander", MIB)

    def disk(self, name: str) -> Disk:
        return Disk(str(self.urbd.image(name)["uri"]))

    def cpu(self) -> float:
        commands = resource.getrusage(resource.RUSAGE_CHILDREN)
        return (commands.ru_utime + commands.ru_stime +
                cpu_seconds(self.urbd.pid))

    @contextlib.contextmanager
    def step(self, label: str, work: int, each: int = 1) -> Iterator[None]:
        with self.disk("bystander") as disk:
            bystander = Bystander(disk)
            cpu, started = self.cpu(), time.monotonic()
            try:
                yield
                took = time.monotonic() - started
            finally:
                bystander.leave.set()
                bystander.join()
        self.note(label, Cost(work, took * 1000 / each,
                              (self.cpu() - cpu) * 1000 / each,
                              bystander.longest * 1000))

    def note(self, label: str, cost: Cost) -> None:
        progress(f"  {label}: " + " ".join(
            number(figure) for figure in (cost.amount, cost.cpu, cost.stall)
            if figure is not None))
        self.costs[label] = cost

    def quietly(self, line: str) -> None:
        run(*self.urbd.words(*line.split()), stdout=subprocess.DEVNULL)

    def commands(self, work: int, *lines: str) -> None:
        for line in lines:
            with self.step(f"`{line}`", work):
                self.quietly(line)

    def await_reclaim(self) -> None:
        while json.loads(self.urbd.command("df", "--format=json"))[
                "reclaiming"]:
            pass

    def removal(self, work: int, line: str) -> None:
        with self.step(f"`{line}`, until the space is back", work):
            self.quietly(line)
            self.await_reclaim()

    def scatter(self, disk: Disk, size: int, count: int) -> list[int]:
        offsets = [self.random.randrange(size // BLOCK) * BLOCK
                   for _ in range(count)]
        for offset in offsets:
            disk.write(offset)
        return offsets

    def reads(self, name: str, offsets: list[int]) -> None:
        with self.step("A read after the start", 1, len(offsets)), \
                self.disk(name) as disk:
            for offset in offsets:
                disk.read(offset)

    def offline(self, label: str, work: int,
                action: Callable[[], object]) -> None:
        self.note(label, Cost(work, stopwatch(action)))

    def restarts(self, work: int) -> None:
        urbd = self.urbd
        self.note("Peak memory, MiB", Cost(work, peak_memory(urbd.pid) / MIB))
        end_process(urbd.pid, signal.SIGKILL)
        self.offline("Start after `kill -9`", work, urbd.start)
        self.offline("Stop", work, lambda: end_process(urbd.pid))
        self.offline("`store check`", work,
                     lambda: urbd.command("store", "check", urbd.store))
        self.offline("Start", work, urbd.start)
        self.note("Memory after the start, without code, MiB",
                  Cost(work, proc_field(urbd.pid, "status", "RssAnon") / 1024))


def images(trial: Trial, count: int) -> None:
    def remove(name: str) -> None:
        with Control(trial.urbd.run_dir) as control:
            control.call("urbd.image.Remove", spec=name)

    with trial.step("Create each", 1, count):
        fill_urbd(trial.urbd, range(count))
    with trial.step("Open and write each", 1, count):
        for n in range(count):
            with trial.disk(f"image{n}") as disk:
                disk.write(0)
    trial.commands(1, "info image7", "snap create image7@s",
                   "clone image7@s clone", "flatten clone", "cp clone copy",
                   "snap purge image7", "df")
    trial.commands(10, "ls", "ls -l", "du", "metrics", "scrub")
    trial.restarts(10)
    with trial.step("Remove each, until the space is back", 1, count):
        in_parallel(remove, range(count))
        trial.await_reclaim()


def snapshots(trial: Trial, count: int) -> None:
    offsets = []
    trial.urbd.create("disk", GIB)
    with trial.step("Four writes and a snapshot", 1, count), \
            trial.disk("disk") as disk, Control(trial.urbd.run_dir) as control:
        for n in range(count):
            offsets += trial.scatter(disk, GIB, 4)
            control.call("urbd.snap.Create", spec=f"disk@{n}")
    trial.commands(1, "snap create disk@a", "snap create disk@b", "info disk",
                   "export-diff --from-snap a disk@b -",
                   "snap rollback disk@b", "clone disk@b clone")
    trial.removal(1, f"snap rm disk@{OLDEST}")
    trial.commands(10, "snap ls disk", "du disk", "du --exact disk",
                   "diff disk", "export-diff disk -", "cp disk copy",
                   "export --export-format 2 disk -", "flatten clone",
                   "scrub disk", "object-map check disk")
    with trial.step("Block status of it all", 10):
        run("nbdinfo", "--map", trial.urbd.image("disk")["uri"])
    trial.restarts(10)
    trial.reads("disk", offsets[::count // 100])
    with trial.step("Discard it all", 10), trial.disk("disk") as disk:
        disk.discard(GIB)
    with trial.step(f"Remove each of the {OLDEST} oldest, and reclaim", 1,
                    OLDEST), Control(trial.urbd.run_dir) as control:
        for n in range(OLDEST):
            control.call("urbd.snap.Remove", spec=f"disk@{n}")
        trial.await_reclaim()


def large_image(trial: Trial, size: int) -> None:
    with trial.step("Create", 1):
        trial.urbd.create("disk", size)
    with trial.step("A write", 1, WRITES), trial.disk("disk") as disk:
        offsets = trial.scatter(disk, size, WRITES)
    trial.commands(1, "snap create disk@a", "info disk", "du disk",
                   "diff disk", "export-diff disk -", "cp disk copy",
                   "clone disk@a clone", "flatten clone", "scrub disk",
                   "object-map check disk", "sparsify disk",
                   "migration prepare copy moved", "migration execute moved",
                   "migration commit moved", "snap rollback disk@a",
                   "resize disk --size 2P",
                   "resize clone --size 1G --allow-shrink")
    trial.restarts(1)
    trial.reads("disk", offsets)
    with trial.step("Block status, for each TiB", 1, 8), \
            trial.disk("disk") as disk:
        disk.survey(8 * TIB)
    with trial.step("Discard, for each TiB", 1, 8), trial.disk("disk") as disk:
        disk.discard(8 * TIB)
    trial.removal(1, "snap purge disk")
    trial.removal(1, "rm disk")


def large_store(trial: Trial, size: int) -> None:
    trial.urbd.create("disk", size)
    with trial.step("A write", 1, WRITES), trial.disk("disk") as disk:
        trial.scatter(disk, size, WRITES)
    trial.commands(1, "snap create disk@a", "df", "metrics", "scrub")
    with trial.step("`store grow` by a quarter", 10):
        trial.quietly(f"store grow --size {size // 4 * 5 // MIB}M")
    trial.commands(1, "snap create disk@b")
    trial.restarts(10)
    trial.removal(1, "snap purge disk")
    trial.removal(1, "rm disk")
    trial.note("The file's blocks, MiB",
               Cost(10, os.stat(trial.urbd.store).st_blocks * 512 / MIB))


# A title, the steps, and the full size.
SIZES: dict[str, tuple[str, Callable[[Trial, int], None], int]] = {
    "images": ("10,000 images", images, 10000),
    "snapshots": ("10,000 snapshots of an image", snapshots, 10000),
    "image": ("A sparse image of 1 PiB", large_image, 1024 * TIB),
    "store": ("A sparse store of 4 TiB", large_store, 4 * TIB),
}


def measure(args: argparse.Namespace, work: Path, row: str,
            size: int) -> dict[str, Cost]:
    store = work / "store"
    room = size if row == "store" else 16 * GIB
    with contextlib.ExitStack() as stack:
        stack.callback(store.unlink, missing_ok=True)
        # A daemon that polls would hide its work among the polls.
        site = Site(work, store, room, ["spin_us=0", *args.set], stack)
        trial = Trial(Urbd(site, store, room, sparse=True))
        SIZES[row][1](trial, size)
    return trial.costs


def cells(small: Cost, large: Cost) -> list[str]:
    return [number(small.amount), number(large.amount),
            f"{large.amount / small.amount:.1f}x",
            f"{large.cpu / small.cpu:.1f}x" if large.cpu and small.cpu else "",
            f"{large.work}x", number(large.stall) if large.stall else ""]


def scale(args: argparse.Namespace, work: Path) -> str:
    lines = []
    for row in args.rows:
        title, _, size = SIZES[row]
        progress(f"A tenth: {title}")
        small = measure(args, work, row, size // 10)
        progress(title)
        large = measure(args, work, row, size)
        lines.append([f"**{title}**", *[""] * 6])
        lines += [[label, *cells(small[label], cost)]
                  for label, cost in large.items()]
    return markdown(["Milliseconds", "A tenth", "Full", "Ratio", "Of CPU",
                     "Of work", "Bystander's longest wait"], lines)
