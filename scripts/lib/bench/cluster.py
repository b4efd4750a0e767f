# SPDX-License-Identifier: GPL-2.0
"""The peers of the ceph table. They share one cluster and one daemon."""
import dataclasses
import functools
import threading

from peers import Ceph, Site, Target, Urbd
from system import GIB

CACHE_SIZE = GIB
lock = threading.Lock()


class Shared:
    ceph: Ceph | None = None
    urbd: Urbd | None = None


def below(site: Site, name: str) -> Site:
    (site.directory / name).mkdir()
    return dataclasses.replace(site, directory=site.directory / name)


def librbd(site: Site) -> Target:
    with lock:
        if not Shared.ceph:
            Shared.ceph = Ceph(below(site, "ceph"), 12 * site.size)
            site.stack.callback(setattr, Shared, "ceph", None)
    return Target(Shared.ceph.create(site.directory.name, site.size),
                  Shared.ceph.pids)


def through_urbd(site: Site, cached: bool = False) -> Target:
    spec, pids = f"ceph:rbd/{site.directory.name}", librbd(site).pids
    with lock:
        if not Shared.urbd:
            Shared.urbd = Urbd(below(site, "urbd"), site.directory / "store",
                               2 * CACHE_SIZE)
            site.stack.callback(setattr, Shared, "urbd", None)
    target = Target(Shared.urbd.image(spec), [*pids, Shared.urbd.pid])
    if cached:
        cache = functools.partial(Shared.urbd.command, "persistent-cache")
        cache("enable", spec, f"--size={CACHE_SIZE}B")
        target.drain = lambda: cache("flush", spec)
    return target


def with_cache(site: Site) -> Target:
    return through_urbd(site, cached=True)
