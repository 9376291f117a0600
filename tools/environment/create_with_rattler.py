"""Creates a conda-forge environment on a machine that has no conda: PREFIX PACKAGE..."""

from __future__ import annotations

import asyncio
import os
import sys

from rattler import VirtualPackage, VirtualPackageOverrides, install, solve


async def create(prefix: str, packages: list[str]) -> None:
    machine = VirtualPackage.detect(VirtualPackageOverrides.from_env())
    records = await solve(["conda-forge"], packages, virtual_packages=machine)
    await install(records, prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(create(sys.argv[1], sys.argv[2:]))
    os._exit(0)  # rattler's own threads can crash an interpreter that is shutting down
