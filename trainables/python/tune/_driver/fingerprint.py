"""Tells whether a trainable is the one that an earlier call pickled.

The pickles themselves cannot be compared: they hold a notebook's process id, and random ids.
"""

from __future__ import annotations

import marshal
import re
import sys
import zlib
from types import CodeType

#: From this length on, a list counts as data and not as a setting.
FEWEST_ROWS = 16
_FEWEST_BYTES = 128
# The state of a NumPy RandomState, which is no data.
_GENERATOR_BYTES = 624 * 4
# What cloudpickle draws for each class, and what pickling it once adds.
_NOISE = re.compile(r"[0-9a-f]{32}|__slotnames__")


class Fingerprint:
    def __init__(self) -> None:
        #: Stands for the code and everything that it uses: each number and string, in order.
        self.values: list[object] = []
        #: For each array and long list, a description by its checksum.
        self.data: dict[str, str] = {}

    def checksum(self) -> int:
        script = getattr(sys.modules["__main__"], "__file__", None)
        kept = [
            value
            for before, value in zip([None, *self.values], self.values)
            if before != "__firstlineno__"
            and not (type(value) is str and (value == script or _NOISE.fullmatch(value)))
        ]
        return zlib.crc32(marshal.dumps(kept, 2))  # later versions depend on reference counts

    def add_bytes(self, data: bytes | memoryview) -> None:
        self.values.append(zlib.crc32(data))

    def add_array(self, data: memoryview, variable: str | None) -> None:
        if len(data) < _FEWEST_BYTES or len(data) == _GENERATOR_BYTES:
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
                self.values.append(
                    sorted(map(repr, each)) if type(each) is frozenset else repr(each)
                )

    def _add_data(self, data: bytes | memoryview, description: str, variable: str | None) -> None:
        checksum = f"{zlib.crc32(data):08x}"
        self.data[checksum] = f'{description} in "{variable}"' if variable else description
        self.add_bytes(checksum.encode())
