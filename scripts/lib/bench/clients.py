# SPDX-License-Identifier: GPL-2.0
"""The daemon's sockets, for steps that cost less than starting a program."""
import contextlib
import ctypes
import json
import socket
from pathlib import Path

from system import GIB, Failure

BLOCK = 4096
LONGEST_REQUEST = 2 * GIB
EXTENT_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int)


class Control(contextlib.AbstractContextManager["Control"]):
    """For calls whose reply is short."""

    def __init__(self, run_dir: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(run_dir / "control.sock"))

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def call(self, method: str, **parameters: object) -> None:
        self.socket.sendall(json.dumps(
            {"method": method, "parameters": parameters}).encode() + b"\0")
        if "error" in json.loads(reply := self.socket.recv(4096)[:-1]):
            raise Failure(f"{method} of {parameters} gave {reply!r}")


class ExtentCallback(ctypes.Structure):
    _fields_ = [("callback", EXTENT_FUNCTION), ("user_data", ctypes.c_void_p),
                ("free", ctypes.c_void_p)]


class Disk(contextlib.AbstractContextManager["Disk"]):
    """One request at a time, through libnbd."""

    def __init__(self, uri: str) -> None:
        self.library = ctypes.CDLL("libnbd.so.0")
        self.library.nbd_create.restype = ctypes.c_void_p
        self.library.nbd_get_error.restype = ctypes.c_char_p
        self.handle = ctypes.c_void_p(self.library.nbd_create())
        self.call("add_meta_context", b"base:allocation")
        self.call("connect_uri", uri.encode())

    def __exit__(self, *_: object) -> None:
        self.library.nbd_shutdown(self.handle, 0)
        self.library.nbd_close(self.handle)

    def call(self, name: str, *arguments: object) -> None:
        typed = (ctypes.c_uint64(each) if isinstance(each, int) else each
                 for each in arguments)
        if getattr(self.library, f"nbd_{name}")(self.handle, *typed) < 0:
            raise Failure(self.library.nbd_get_error().decode())

    def write(self, offset: int) -> None:
        self.call("pwrite", b"\7" * BLOCK, BLOCK, offset, 0)

    def read(self, offset: int) -> None:
        self.call("pread", ctypes.create_string_buffer(BLOCK), BLOCK, offset,
                  0)

    def sweep(self, name: str, size: int, *arguments: object) -> None:
        for offset in range(0, size, LONGEST_REQUEST):
            self.call(name, min(size - offset, LONGEST_REQUEST), offset,
                      *arguments, 0)

    def discard(self, size: int) -> None:
        self.sweep("trim", size)

    def survey(self, size: int) -> None:
        self.sweep("block_status", size,
                   ExtentCallback(EXTENT_FUNCTION(lambda: 0)))
