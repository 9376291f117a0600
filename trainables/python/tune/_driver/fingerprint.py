"""Tells whether a trainable is the one that an earlier call pickled.

The pickles themselves cannot be compared: they hold a notebook's process id, and random ids.
"""

from __future__ import annotations

import contextlib
import os
import re
import site
import sys
import zlib
from types import CodeType, ModuleType

# What cloudpickle draws for each class, and what pickling it once adds.
_NOISE = re.compile(r"[0-9a-f]{32}|__slotnames__")
_INSTALLED = tuple(
    os.path.join(folder, "")
    for folder in (
        os.path.dirname(os.__file__),
        os.path.dirname(os.path.dirname(__file__)),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
)


def is_installed(path: str) -> bool:
    """Whether a file or folder belongs to Python, a library or tune, and not to the project."""
    return os.path.join(path, "").startswith(_INSTALLED)


class Fingerprint:
    def __init__(self) -> None:
        #: A checksum of the code, and of the numbers and strings that it uses.
        self.code = 0
        #: For each array and long list, a description by its checksum.
        self.data: dict[str, str] = {}
        self._previous: object = None
        self._script = getattr(sys.modules["__main__"], "__file__", None)

    def add_value(self, value: object) -> None:
        is_line, self._previous = self._previous == "__firstlineno__", value
        is_noise = isinstance(value, str) and (value == self._script or _NOISE.fullmatch(value))
        if not (is_line or is_noise):
            text = hex(value) if type(value) is int else repr(value)
            self.add_bytes(text.encode())

    def add_bytes(self, data: bytes | memoryview) -> None:
        self.code = zlib.crc32(data, self.code)

    def add_data(self, data: bytes | memoryview, description: str) -> None:
        checksum = f"{zlib.crc32(data):08x}"
        self.data[checksum] = description
        self.add_bytes(checksum.encode())

    def add_code(self, code: CodeType) -> None:
        """Leaves out its file and lines."""
        self.add_bytes(code.co_code)
        for each in (*code.co_names, *code.co_consts):
            if isinstance(each, CodeType):
                self.add_code(each)
            else:
                self.add_value(sorted(map(repr, each)) if isinstance(each, frozenset) else each)


def project_modules() -> dict[str, int]:
    """A checksum of each imported module of the project's own. Workers import those from disk."""
    checksums = {}
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if type(module) is ModuleType else None
        if file and not name.startswith("__") and not is_installed(file):
            with contextlib.suppress(OSError), open(file, "rb") as source:
                checksums[name] = zlib.crc32(source.read())
    return checksums
