# SPDX-License-Identifier: GPL-2.0
"""Sets up each system that is timed. A Site undoes it all on the way out."""
import contextlib
import itertools
import os
import select
import signal
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable

from fio import Options
from system import GIB, MIB, TOP, prewrite, run

serial = itertools.count(1)


@dataclass
class Site:
    """One peer's directory, and in a guest its disk."""
    directory: Path
    disk: Path
    size: int  # of the image
    settings: list[str]  # for urbdd
    stack: contextlib.ExitStack


@dataclass
class Target:
    options: Options  # how fio reaches it
    pids: list[int] = field(default_factory=list)
    flush: str = "fsync"  # fio's option for a flush
    # Takes a snapshot, and gives the image, or if told to a new clone of it.
    branch: Callable[[bool], Options] | None = None
    # Waits for what it does in the background after writes.
    drain: Callable[[], object] = lambda: None


def end_process(pid: int, how: int = signal.SIGTERM) -> None:
    with contextlib.suppress(ProcessLookupError):
        handle = os.pidfd_open(pid)
        signal.pidfd_send_signal(handle, how)
        select.select([handle], [], [], 60)
        os.close(handle)


def adopt(site: Site, pid_file: Path) -> int:
    # A server may write the file after its starter has returned.
    for _ in range(1000):
        if pid_file.exists() and pid_file.stat().st_size:
            break
        time.sleep(0.01)
    pid = int(pid_file.read_text())
    site.stack.callback(end_process, pid)
    return pid


def over_nbd(socket: Path, export: str = "") -> Options:
    return {"ioengine": "nbd", "uri": f"nbd+unix:///{export}?socket={socket}"}


def on_device(path: object) -> Target:
    return Target({"ioengine": "libaio", "direct": 1, "filename": path})


def branch_bench(command: Callable[..., str], clone: bool) -> str:
    """Snapshots "bench" with rbd's commands, and names what to write to."""
    name = f"branch{next(serial)}"
    command("snap", "create", f"bench@{name}")
    if not clone:
        return "bench"
    command("clone", f"bench@{name}", name)
    return name


class Ceph:
    def __init__(self, site: Site, size: int) -> None:
        script = TOP / "scripts/lib/local-ceph"
        site.directory.mkdir(exist_ok=True)
        prewrite(site.directory / "block", size)
        run(script, "start", site.directory, size // MIB)
        site.stack.callback(run, script, "stop", site.directory)
        os.environ["CEPH_CONF"] = str(site.directory / "ceph.conf")
        self.pids = [int(p.read_text()) for p in site.directory.glob("*.pid")]

    def words(self, *arguments: object) -> list[object]:
        return ["rbd", "--rbd-default-clone-format=2", *arguments]

    def command(self, *arguments: object) -> str:
        return run(*self.words(*arguments))

    def image(self, name: str) -> Options:
        return {"ioengine": "rbd", "pool": "rbd", "rbdname": name}

    def create(self, name: str, size: int, *options: str) -> Options:
        self.command("create", name, "--size", size // MIB, *options)
        return self.image(name) | {"size": size}


class Urbd:
    def __init__(self, site: Site, store: Path, size: int,
                 sparse: bool = False) -> None:
        self.site, self.store, self.pid = site, store, 0
        self.run_dir = site.directory / "run"
        self.select()
        self.socket = self.run_dir / "nbd.sock"
        if not (sparse or store.is_block_device() or store.is_char_device()):
            prewrite(store, size)
        self.command("store", "create", store, "--size", f"{size // MIB}M",
                     *["--sparse"] * sparse)
        self.start()
        site.stack.callback(lambda: end_process(self.pid))

    def select(self) -> None:
        """Commands go to the daemon that was made or selected last."""
        os.environ["URBD_RUN_DIR"] = str(self.run_dir)

    def words(self, *arguments: object,
              program: str = "urbd") -> list[object]:
        return [TOP / "build" / program, *arguments]

    def command(self, *arguments: object) -> str:
        return run(*self.words(*arguments)).strip()

    def start(self) -> None:
        run(*self.words("--store", self.store, "--daemon",
                        *(f"--set={each}" for each in self.site.settings),
                        program="urbdd"))
        self.pid = int((self.run_dir / "urbdd.pid").read_text())

    def image(self, name: str) -> Options:
        return over_nbd(self.socket, name)

    def create(self, name: str, size: int) -> Options:
        self.command("create", name, "--size", f"{size // MIB}M")
        return self.image(name) | {"size": size}

    def map(self, spec: str) -> Target:
        device = self.command("map", spec)
        self.site.stack.callback(self.command, "unmap", device)
        return on_device(device)


def serve_null(site: Site) -> tuple[Path, int]:
    socket, pid_file = site.directory / "socket", site.directory / "pid"
    run("nbdkit", "--unix", socket, "--pidfile", pid_file, "null", site.size)
    return socket, adopt(site, pid_file)


def serve_qcow2(site: Site, options: str,
                name: str = "base") -> tuple[Path, int]:
    image, socket, pid_file = (site.directory / f"{name}{suffix}"
                               for suffix in ("", ".sock", ".pid"))
    if name == "base":
        options += ",preallocation=full"
    else:
        options += ",backing_file=base,backing_fmt=qcow2"
    run("qemu-img", "create", "-f", "qcow2", "-o", options, image, site.size)
    run("qemu-nbd", "--fork", "--persistent", "--shared=0", "--format=qcow2",
        "--cache=none", "--aio=io_uring", f"--socket={socket}",
        f"--pid-file={pid_file}", image)
    return socket, adopt(site, pid_file)


# Natively

def raw_file(site: Site) -> Target:
    path = site.directory / "raw"
    prewrite(path, site.size)
    return Target({"ioengine": "io_uring", "direct": 1, "filename": path},
                  flush="fdatasync")


def nbdkit_null(site: Site) -> Target:
    socket, pid = serve_null(site)
    return Target(over_nbd(socket), [pid])


def qcow2(site: Site, layout: str = "cluster_size=64k") -> Target:
    def overlay(clone: bool) -> Options:
        """A new file over the image is both its snapshot and its clone."""
        end_process(target.pids[0])
        socket, target.pids[0] = serve_qcow2(site, layout,
                                             f"overlay{next(serial)}")
        return over_nbd(socket)

    socket, pid = serve_qcow2(site, layout)
    target = Target(over_nbd(socket), [pid], branch=overlay)
    return target


def qcow2_subclusters(site: Site) -> Target:
    return qcow2(site, "cluster_size=128k,extended_l2=on")


def ceph(site: Site) -> Target:
    # Each clone, and each snapshot, may end up with a copy of every object.
    rbd = Ceph(site, 12 * site.size)
    return Target(rbd.create("bench", site.size, "--image-feature=layering"),
                  rbd.pids,
                  branch=lambda c: rbd.image(branch_bench(rbd.command, c)))


def urbd_over_nbd(site: Site) -> Target:
    urbd = Urbd(site, site.directory / "store", 3 * site.size)
    return Target(urbd.create("bench", site.size), [urbd.pid],
                  branch=lambda c: urbd.image(branch_bench(urbd.command, c)))


# In a guest, whose end undoes what the kernel holds

DISK_SIZE = GIB


def raw_disk(site: Site) -> Target:
    return on_device(site.disk)


def kernel_nbd(site: Site, socket: Path) -> Target:
    run("modprobe", "nbd")
    run("nbd-client", "-unix", socket, "/dev/nbd0", "-block-size", 4096)
    site.stack.callback(run, "nbd-client", "-d", "/dev/nbd0")
    return on_device("/dev/nbd0")


def nbd_qcow2(site: Site) -> Target:
    run("mkfs.ext4", "-q", "-E", "nodiscard,lazy_itable_init=0", site.disk)
    run("mount", site.disk, site.directory)
    site.stack.callback(run, "umount", site.directory)
    return kernel_nbd(site, serve_qcow2(site, "cluster_size=64k")[0])


def thin_volume(site: Site, device: Path) -> Target:
    def create(part: str, sectors: int, table: str) -> str:
        name = f"{site.directory.name}-{part}"
        run("dmsetup", "create", name, "--table", f"0 {sectors} {table}")
        return f"/dev/mapper/{name}"

    sectors, meta_sectors = site.size // 512, 16 * MIB // 512
    run("modprobe", "dm-thin-pool")
    meta = create("meta", meta_sectors, f"linear {device} 0")
    prewrite(Path(meta), meta_sectors * 512)
    data = create("data", 3 * sectors, f"linear {device} {meta_sectors}")
    pool = create("pool", 3 * sectors,
                  f"thin-pool {meta} {data} 128 0 1 skip_block_zeroing")
    run("dmsetup", "message", pool, 0, "create_thin 0")
    volume = create("volume", sectors, f"thin {pool} 0")
    previous = site.stack.enter_context(contextlib.ExitStack())

    def snapshot(clone: bool) -> Options:
        previous.close()  # the pool has room for one
        run("dmsetup", "suspend", volume)
        run("dmsetup", "message", pool, 0, "create_snap 1 0")
        run("dmsetup", "resume", volume)
        previous.callback(run, "dmsetup", "message", pool, 0, "delete 1")
        copy = create("copy", sectors, f"thin {pool} 1")
        previous.callback(run, "dmsetup", "remove", copy)
        return on_device(copy if clone else volume).options

    return Target(on_device(volume).options, branch=snapshot)


def dm_thin(site: Site) -> Target:
    return thin_volume(site, site.disk)


def dm_thin_integrity(site: Site) -> Target:
    run("modprobe", "dm-integrity")
    run("integritysetup", "format", "--batch-mode", "--sector-size=4096",
        "--no-wipe", site.disk)
    run("integritysetup", "open", site.disk, "checked")
    return thin_volume(site, Path("/dev/mapper/checked"))


def urbd_device(site: Site) -> Target:
    urbd = Urbd(site, site.disk, DISK_SIZE)
    urbd.create("bench", site.size)
    options = urbd.map("bench").options

    def branch(clone: bool) -> Options:
        name = branch_bench(urbd.command, clone)
        return urbd.map(name).options if clone else options

    return Target(options, branch=branch)


def null_blk(site: Site) -> Target:
    run("modprobe", "null_blk")
    return on_device("/dev/nullb0")


def nbd_null(site: Site) -> Target:
    return kernel_nbd(site, serve_null(site)[0])


def urbd_null(site: Site) -> Target:
    return Urbd(site, site.disk, DISK_SIZE).map(f"null:{site.size // MIB}M")
