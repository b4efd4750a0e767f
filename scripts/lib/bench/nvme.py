# SPDX-License-Identifier: GPL-2.0
"""The peers on a guest's NVMe disks: the block path, and passthrough."""
import time
from pathlib import Path

from peers import DISK_SIZE, Site, Target, Urbd, on_device
from system import Failure, run


def block_node(site: Site) -> Path:
    """The guest's disk N has the serial nvmeN."""
    serial = site.disk.name.replace("disk", "nvme")
    run("modprobe", "nvme")
    for _ in range(600):
        for path in Path("/sys/class/nvme").glob("*/serial"):
            node = Path(f"/dev/{path.parent.name}n1")
            if node.exists() and path.read_text().strip() == serial:
                return node
        time.sleep(0.1)
    raise Failure(f"the guest has no disk with the serial {serial}")


class Neighbour(Urbd):
    """One of several daemons, which cannot share the environment."""

    def words(self, *arguments: object,
              program: str = "urbd") -> list[object]:
        return ["env", f"URBD_RUN_DIR={self.run_dir}",
                *super().words(*arguments, program=program)]


def mapped_image(site: Site, store: Path) -> Target:
    urbd = Neighbour(site, store, DISK_SIZE)
    urbd.create("bench", site.size)
    return urbd.map("bench")


def raw_disk(site: Site) -> Target:
    return on_device(block_node(site))


def block_path(site: Site) -> Target:
    return mapped_image(site, block_node(site))


def passthrough(site: Site) -> Target:
    node = block_node(site)
    return mapped_image(site, node.with_name(node.name.replace("nvme", "ng")))
