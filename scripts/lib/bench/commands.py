# SPDX-License-Identifier: GPL-2.0
"""Each command's time beside rbd's, in a pool of few images and of many."""
import argparse
import ctypes
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from statistics import median
from typing import Callable

from clients import Control
from peers import Ceph, Site, Urbd
from report import against_target, markdown, number
from scenarios import fresh_store
from system import GIB, MIB, Failure, progress, run

POOL_SIZES = {"few": 10, "many": 10000}
TARGET = 5
WHOLE_POOL_TARGET = 20  # among many
FILLERS = 16

# In an order that leaves things as they were. ID and LOCKER are what the last
# `trash ls` or `lock ls` printed, and OUT differs between the two programs.
LINES = """\
create x --size 1G
info x
status x
resize x --size 2G
rename x y
snap create y@s
snap ls y
snap protect y@s
clone y@s c
children y@s
flatten c
rm c
snap unprotect y@s
snap limit set y --limit 9
snap rollback y@s
diff y
du y
object-map check y
object-map rebuild y
sparsify y
cp y copy
deep cp y deep
snap purge deep
snap rename y@s y@t
snap rm y@t
import small.raw small
export small OUT.out
export-diff small OUT.diff.out
import-diff OUT.diff.out small
migration prepare small moved
migration execute moved
migration commit moved
image-meta set y key value
image-meta get y key
image-meta ls y
image-meta rm y key
config pool set rbd rbd_qos_iops_limit 0
config global ls global
config image set y rbd_qos_iops_limit 1000
config image ls y
feature disable y object-map fast-diff
lock add y name
lock ls y
lock rm y name LOCKER
group create g
group image add g y
group snap create g@s
group snap rollback g@s
group snap rm g@s
group ls
group rm g
trash mv y
trash ls
trash restore ID
trash purge
pool init rbd
namespace create rbd/n
namespace ls
namespace rm rbd/n
ls""".splitlines()
LEFT_OVER = ["y", "copy", "deep", "moved"]
# rbd takes so long over these that it runs them once.
WHOLE_POOL = ["ls -l", "du", "pool stats"]

Times = dict[str, list[float]]


def in_parallel(create: Callable[[str], None], numbers: range) -> None:
    with ThreadPoolExecutor(FILLERS) as pool:
        list(pool.map(create, (f"image{n}" for n in numbers)))


def fill_urbd(urbd: Urbd, numbers: range) -> None:
    def create(name: str) -> None:
        with Control(urbd.run_dir) as control:
            control.call("urbd.image.Create", spec=name, size=GIB, order=22,
                         stripe_unit=4 * MIB, stripe_count=1, features=61)

    in_parallel(create, numbers)


def fill_ceph(numbers: range) -> None:
    """Through librbd, since rbd takes 35 ms just to start."""
    def check(result: int) -> None:
        if result < 0:
            raise Failure(f"librbd gave the error {-result}")

    rados, rbd = ctypes.CDLL("librados.so.2"), ctypes.CDLL("librbd.so.1")
    cluster, pool = ctypes.c_void_p(), ctypes.c_void_p()
    check(rados.rados_create(ctypes.byref(cluster), None))
    check(rados.rados_conf_read_file(cluster, None))
    check(rados.rados_connect(cluster))
    check(rados.rados_ioctx_create(cluster, b"rbd", ctypes.byref(pool)))
    in_parallel(lambda name: check(rbd.rbd_create(
        pool, name.encode(), ctypes.c_uint64(GIB),
        ctypes.byref(ctypes.c_int()))), numbers)
    rados.rados_ioctx_destroy(pool)
    rados.rados_shutdown(cluster)


class Runner:
    def __init__(self, system: Urbd | Ceph) -> None:
        self.system, self.output = system, ""
        self.times: Times = {}

    def fill_in(self, line: str) -> str:
        found = re.findall(r"^client\.\d+|^[0-9a-f]{8,}", self.output, re.M)
        line = re.sub("ID|LOCKER", "".join(found), line)
        return line.replace("OUT", type(self.system).__name__)

    def clock(self, line: str) -> None:
        words = self.system.words(*self.fill_in(line).split())
        started = time.monotonic()
        self.output = run(*words)
        milliseconds = (time.monotonic() - started) * 1000
        self.times.setdefault(line, []).append(milliseconds)


def measure(systems: list[Urbd | Ceph], rounds: int) -> list[Times]:
    """They take turns at each line, so other load on the machine hits both."""
    runners = [Runner(system) for system in systems]
    for _ in range(rounds):
        for line, runner in product(LINES, runners):
            runner.clock(line)
        for name, system in product(LEFT_OVER, systems):
            system.command("rm", name)
        for path in Path().glob("*.out"):
            path.unlink()
    for line, runner in product(WHOLE_POOL, runners):
        for _ in range(rounds if isinstance(runner.system, Urbd) else 1):
            runner.clock(line)
    return [runner.times for runner in runners]


def cells(line: str, row: str, times: list[Times]) -> list[str]:
    ours, *theirs = (median(each[line]) for each in times)
    if not theirs:
        return [number(ours), "", ""]
    target = WHOLE_POOL_TARGET if row == "many" and line in WHOLE_POOL \
        else TARGET
    return [number(ours), number(theirs[0]),
            against_target(theirs[0] / ours, target)]


def commands(args: argparse.Namespace, work: Path) -> str:
    head = ["Milliseconds"]
    table = {line: [f"`{line}`"] for line in LINES + WHOLE_POOL}
    with fresh_store(args, work, GIB) as urbd:
        systems: list[Urbd | Ceph] = [urbd]
        if "ceph" in args.peers:
            (work / "ceph").mkdir()
            systems.append(Ceph(Site(work / "ceph", urbd.site.disk, GIB, [],
                                     urbd.site.stack), 2 * GIB))
        urbd.site.stack.callback(os.chdir, os.getcwd())
        os.chdir(work)
        Path("small.raw").write_bytes(os.urandom(64 << 10))
        made = 0
        for row in args.rows:
            progress(f"Filling the pool with {POOL_SIZES[row]} images")
            fill_urbd(urbd, range(made, POOL_SIZES[row]))
            if "ceph" in args.peers:
                fill_ceph(range(made, POOL_SIZES[row]))
            made = POOL_SIZES[row]
            progress("Timing the commands")
            times = measure(systems, args.rounds)
            head += [f"urbd, {made} images", "rbd", "Ratio (target)"]
            for line, texts in table.items():
                texts += cells(line, row, times)
    return markdown(head, list(table.values()))
