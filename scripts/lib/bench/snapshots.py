# SPDX-License-Identifier: GPL-2.0
"""What snapshots, clones and backups cost, natively."""
import argparse
import json
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Iterator

from fio import BURST, ROWS, Options, fio, timed
from measure import fill
from peers import Ceph, Site, Urbd, end_process
from report import against_target, markdown, number, with_spread
from scenarios import fresh_store
from system import GIB, MIB, progress, run, stopwatch

CHAIN_DEPTH = 64
SNAPSHOTS = 1000
COMMAND_TARGET_MS = 20

Lines = Iterator[list[str]]


def milliseconds(*command: object) -> float:
    return stopwatch(lambda: run(*command, stdout=subprocess.DEVNULL))


def iops(job: Options) -> float:
    return fio(job)[0]["iops"]


def compare(work: str, unit: str, ours: list[float], other: str,
            theirs: list[float], target: float) -> list[str]:
    line = [f"{work}, {unit}", with_spread(ours)]
    if not theirs:
        return [*line, "", ""]
    ratio = median(ours) / median(theirs)
    return [*line, f"{other}: {with_spread(theirs)}",
            against_target(1 / ratio if unit == "ms" else ratio, target)]


class Bench:
    """A store, and what several rows share, made when first needed."""

    def __init__(self, args: argparse.Namespace, urbd: Urbd) -> None:
        self.args, self.urbd = args, urbd
        self.rounds = range(args.rounds)

    def filled(self, name: str) -> Options:
        image = self.urbd.create(name, GIB)
        fill(image)
        return image

    @cached_property
    def flat(self) -> Options:
        return self.filled("flat")

    @cached_property
    def systems(self) -> list[Urbd | Ceph]:
        """urbd, then Ceph if chosen, with "data" changed from @old to @new."""
        systems: list[Urbd | Ceph] = [self.urbd]
        if "ceph" in self.args.peers:
            site = self.urbd.site
            systems.append(Ceph(Site(site.directory / "ceph", site.disk, GIB,
                                     [], site.stack), 4 * GIB))
        for system in systems:
            image = system.create("data", GIB)
            fill(image)
            system.command("snap", "create", "data@old")
            fio(image | ROWS["rw32"].options() |
                {"io_size": GIB // 100, "end_fsync": 1})
            system.command("snap", "create", "data@new")
        return systems

    def scribble(self, name: str, size: int) -> None:
        """Writes random blocks. fio takes too long to start for this."""
        writes = [f"-caio_write -q -P 7 {block * 4096} 4k" for block in
                  random.sample(range(GIB // 4096), size // 4096)]
        run("qemu-io", "-f", "raw", *writes, self.urbd.image(name)["uri"])

    def create_large(self) -> None:
        """1 TiB, with @empty from before its data was written."""
        image = self.urbd.create("large", 1024 * GIB)
        self.urbd.command("snap", "create", "large@empty")
        fio(image | {"rw": "randwrite", "bs": "1M", "iodepth": 8,
                     "io_size": self.args.large * GIB, "end_fsync": 1})

    def wait_for_reclaim(self) -> None:
        while json.loads(self.urbd.command("df", "--format=json")).get(
                "reclaiming"):
            time.sleep(0.05)

    def on_each(self, *arguments: object) -> list[float]:
        return [milliseconds(*system.words(*arguments))
                for system in self.systems]


def deep_images(bench: Bench) -> dict[str, Options]:
    urbd = bench.urbd
    bench.filled("link0")
    for link in range(1, CHAIN_DEPTH + 1):
        urbd.command("snap", "create", f"link{link - 1}@base")
        urbd.command("clone", f"link{link - 1}@base", f"link{link}")
        bench.scribble(f"link{link}", MIB)
    history = bench.filled("history")
    for snapshot in range(SNAPSHOTS):
        urbd.command("snap", "create", f"history@{snapshot}")
        bench.scribble("history", MIB // 16)
    return {f"under {CHAIN_DEPTH} clones":
            urbd.image(f"link{CHAIN_DEPTH}") | {"size": GIB},
            f"under {SNAPSHOTS} snapshots": history}


def depth(bench: Bench) -> Lines:
    deep = deep_images(bench)
    images = {"flat": bench.flat, **deep}
    cold: dict[str, list[float]] = {name: [] for name in images}
    warm: dict[str, list[float]] = {name: [] for name in images}
    for _ in bench.rounds:
        end_process(bench.urbd.pid)
        bench.urbd.start()
        for name, image in images.items():
            reads = image | ROWS["rr32"].options()
            cold[name].append(iops(reads | BURST))
            fio(image | ROWS["r1M"].options())
            warm[name].append(iops(reads | timed(bench.args.seconds)))
    for name in deep:
        for state, rates, target in ("warm", warm, 0.9), ("cold", cold, 0.5):
            yield compare(f"rr32 {name}, {state}", "IOPS", rates[name],
                          "Flat", rates["flat"], target)


def commands(bench: Bench) -> Lines:
    def clock(name: str, *arguments: str) -> None:
        times.setdefault(name, []).append(
            milliseconds(*bench.urbd.words(*name.split(), *arguments)))

    times: dict[str, list[float]] = {}
    bench.create_large()
    for turn in bench.rounds:
        clock("snap create", f"large@{turn}")
        clock("clone", f"large@{turn}", "copy")
        bench.urbd.command("rm", "copy")
        clock("snap rollback", f"large@{turn}")
    bench.urbd.command("snap", "purge", "large")
    clock("rm", "large")
    bench.wait_for_reclaim()
    for name, samples in times.items():
        missed = ", **missed**" * (median(samples) >= COMMAND_TARGET_MS)
        yield [f"`{name}`, ms", with_spread(samples), "",
               f"(under {COMMAND_TARGET_MS} ms{missed})"]


def against_rbd(name: str, rounds: list[list[float]],
                target: float) -> list[str]:
    return compare(f"`{name}`", "ms", [times[0] for times in rounds], "rbd",
                   [t for times in rounds for t in times[1:]], target)


def backup(bench: Bench) -> Lines:
    changes = ["--from-snap=old", "data@new"]
    for target, command in ((10, ["du", "data"]), (10, ["diff", *changes]),
                            (3, ["export-diff", *changes, "-"])):
        yield against_rbd(command[0], [bench.on_each(*command)
                                       for _ in bench.rounds], target)


def transfer(bench: Bench) -> Lines:
    file, copy = (bench.urbd.site.directory / name for name in ("in", "out"))
    bench.systems[0].command("export", "data", file)
    dd = ["dd", "bs=4M", "status=none"]
    write = [*dd, f"if={file}", f"of={copy}", "oflag=direct",
             "conv=notrunc,fsync"]
    milliseconds(*write)
    for command, raw in (
            (["export", "data", "-"], [*dd, f"if={copy}", "iflag=direct"]),
            (["import", str(file), "imported"], write)):
        rounds, device = [], []
        for _ in bench.rounds:
            rounds.append(bench.on_each(*command, "--no-progress"))
            device.append(milliseconds(*raw))
            if command[0] == "import":
                bench.on_each("rm", "--no-progress", "imported")
                bench.wait_for_reclaim()
        yield against_rbd(command[0], rounds, 2)
        yield compare(f"`{command[0]}`", "ms", [times[0] for times in rounds],
                      "The device", device, 0.9)


def reclaim(bench: Bench) -> Lines:
    load = bench.flat | ROWS["rw32"].options() | timed(bench.args.seconds)
    bench.create_large()
    bench.urbd.command("snap", "create", "large@full")
    bench.urbd.command("snap", "rollback", "large@empty")
    bench.wait_for_reclaim()
    before = [iops(load) for _ in bench.rounds]
    with ThreadPoolExecutor(1) as pool:
        during = pool.submit(iops, load)
        started = time.monotonic()
        bench.urbd.command("snap", "rm", "large@full")
        bench.wait_for_reclaim()
        took = number(time.monotonic() - started)
    yield compare(f"rw32 during a reclaim that took {took} s", "IOPS",
                  [during.result()], "Before", before, 0.7)


MEASUREMENTS = {row.__name__: row
                for row in (commands, reclaim, depth, backup, transfer)}


def snapshots(args: argparse.Namespace, work: Path) -> str:
    lines: list[list[str]] = []
    # Never nearly full, where writes would speed up as the space came back.
    size = max(args.large * 3 // 2 + 3, 7) * GIB
    with fresh_store(args, work, size) as urbd:
        bench = Bench(args, urbd)
        for row in args.rows:
            progress(f"Measuring {row}")
            lines += MEASUREMENTS[row](bench)
    return markdown(["", "urbd", "Against", "Ratio (target)"], lines)
