"""Tells whether a trainable is the one that an earlier call pickled.

The pickles themselves cannot be compared: they hold a notebook's process id, and random ids.
"""

from __future__ import annotations

import re
import sys
import zlib
from types import CodeType

#: From this length on, a list counts as data and not as a setting.
FEWEST_ROWS = 16
_FEWEST_BYTES = 128
# What cloudpickle draws for each class, and what pickling it once adds.
_NOISE = re.compile(r"[0-9a-f]{32}|__slotnames__")


class Fingerprint:
    def __init__(self) -> None:
        #: A checksum of the code, and of everything that it uses.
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

    def add_array(self, data: memoryview, variable: str | None) -> None:
        if len(data) < _FEWEST_BYTES:
            self.add_bytes(data)
        else:
            self._add_data(data, f"an array of {len(data):,} bytes", variable)

    def add_list(self, length: int, text: str, variable: str | None) -> None:
        self._add_data(f"{length} {text}".encode(), f"a list of {length:,} items", variable)

    def add_code(self, code: CodeType) -> None:
        """Leaves out its file and lines."""
        self.add_bytes(code.co_code)
        for each in (*code.co_names, *code.co_consts):
            if isinstance(each, CodeType):
                self.add_code(each)
            else:
                self.add_value(sorted(map(repr, each)) if isinstance(each, frozenset) else each)

    def _add_data(self, data: bytes | memoryview, description: str, variable: str | None) -> None:
        checksum = f"{zlib.crc32(data):08x}"
        self.data[checksum] = f'{description} in "{variable}"' if variable else description
        self.add_bytes(checksum.encode())
