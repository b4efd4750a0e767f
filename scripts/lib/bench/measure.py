# SPDX-License-Identifier: GPL-2.0
"""Takes a comparison's samples, peer after peer within each row and round."""
import argparse
import contextlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import system
from fio import BURST, ROWS, Options, Row, fio, timed
from peers import Site, Target
from tables import Table

Sample = dict[str, float]
Samples = dict[str, dict[str, list[Sample]]]  # by peer, then by row

# The share of an image that is overwritten at random before r1M-aged.
AGED_SHARE = 1 / 16


def fill(*images: Options) -> None:
    fio(*(image | ROWS["w1M"].options() | {"end_fsync": 1}
          for image in images))


def settle(job: Options) -> None:
    """Keeps one peer's cached writes out of the next one's time."""
    if "filename" in job:
        with open(str(job["filename"]), "rb") as file:
            os.fsync(file.fileno())


class Subject:
    """A peer that is set up, and what has been done to its image."""

    def __init__(self, target: Target, size: int, stores_data: bool) -> None:
        self.target, self.size, self.stores_data = target, size, stores_data
        self.options = target.options | {"size": size}
        self.state = "blank"
        self.prepare("fill")

    def prepare(self, state: str) -> None:
        if not self.stores_data or state in ("", self.state):
            return
        if state == "fill":
            fill(self.options)
        else:
            self.prepare("fill")
            fio(self.options | ROWS["rw32"].options() |
                {"io_size": int(self.size * AGED_SHARE), "end_fsync": 1})
        self.target.drain()
        self.state = state

    def costs(self) -> tuple[float, int]:
        return (sum(map(system.cpu_seconds, self.target.pids)),
                sum(map(system.bytes_written, self.target.pids)))

    def sample(self, row: Row, seconds: float) -> Sample:
        self.prepare(row.after)
        job = self.options | row.options()
        job |= BURST if row.burst else timed(seconds)
        if row.flush:
            job[self.target.flush] = 1
        if row.branch:
            if not self.target.branch:
                return {}
            job |= self.target.branch(row.branch == "clone")
        cpu, written = self.costs()
        [got] = fio(job)
        cpu_after, written_after = self.costs()
        if row.writes:
            settle(job)
            self.target.drain()
            whole = row.sequential and got["io_bytes"] >= self.size
            self.state = "fill" if whole else "mixed"

        sample = {"rate": got["bw_bytes"] / 1e6 if row.sequential
                  else got["iops"],
                  "p99": got["clat_ns"]["percentile"]["99.000000"] / 1000}
        if self.target.pids:
            sample["cpu"] = (cpu_after - cpu) * 1e6 / got["total_ios"]
            sample["written"] = (written_after - written) / got["io_bytes"]
            sample["memory"] = sum(map(system.peak_memory, self.target.pids))
        return sample


def take_rounds(subjects: dict[str, Subject], rows: list[str],
                args: argparse.Namespace, samples: Samples) -> None:
    for turn in range(args.rounds):
        first = turn % len(args.peers)
        for row in rows:
            for name in args.peers[first:] + args.peers[:first]:
                samples[name][row].append(
                    subjects[name].sample(ROWS[row], args.seconds))
            system.progress(f"Round {turn + 1} {row}: " + ", ".join(
                f"{name} {samples[name][row][-1]['rate']:.0f}"
                for name in args.peers if samples[name][row][-1]))


def measure(table: Table, args: argparse.Namespace, work: Path) -> Samples:
    def set_up(number: int, name: str) -> Subject:
        (work / name).mkdir()
        site = Site(work / name, Path(f"/dev/disk{number}"), table.size,
                    args.set, stack)
        peer = table.peers[name]
        return Subject(peer.set_up(site), table.size, peer.stores_data)

    samples: Samples = {name: {row: [] for row in args.rows}
                        for name in args.peers}
    with contextlib.ExitStack() as stack:
        system.progress(f"Setting up {', '.join(args.peers)}")
        with ThreadPoolExecutor(len(args.peers)) as pool:
            subjects = dict(zip(args.peers, pool.map(
                set_up, range(len(args.peers)), args.peers)))
        # A snapshot would slow some peers' other rows, so those come first.
        for late in (False, True):
            take_rounds(subjects, [row for row in args.rows
                                   if bool(ROWS[row].branch) == late],
                        args, samples)
    return samples
