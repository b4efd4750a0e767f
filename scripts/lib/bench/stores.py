# SPDX-License-Identifier: GPL-2.0
"""One image on one store, and spread over two."""
from nvme import Neighbour
from peers import Site, Target
from system import MIB, prewrite


def spread(site: Site, count: int, *layout: str) -> Target:
    size = 3 * site.size // count
    urbd = Neighbour(site, site.directory / "store", size)
    for number in range(1, count):
        store = site.directory / f"store{number}"
        prewrite(store, size)
        urbd.command("store", "create", store)
        urbd.command("store", "add", store)
    urbd.command("create", "bench", "--size", site.size // MIB, *layout)
    return Target(urbd.image("bench"), [urbd.pid])


def one(site: Site) -> Target:
    return spread(site, 1)


def two(site: Site) -> Target:
    return spread(site, 2)


def two_striped(site: Site) -> Target:
    return spread(site, 2, "--stripe-unit=1M", "--stripe-count=2")
