"""Builds the engine, and puts an installation of it into the wheel as tune/_engine."""

from __future__ import annotations

import os
import platform
import subprocess
import sys
import tempfile
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class EngineHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
            sys.exit(f"tune builds on x86-64 Linux; this is {platform.platform()}.")
        if version == "editable":
            sys.exit(
                "tune has no editable install. To work on it, run tools/setup, and put "
                "build/share/tune/python on PYTHONPATH."
            )
        self._prefix = tempfile.TemporaryDirectory()
        subprocess.run(
            [f"{self.root}/tools/environment/install_engine", self._prefix.name],
            env={**os.environ, "PYTHON_WITH_RATTLER": sys.executable},
            check=True,
        )
        build_data["force_include"][self._prefix.name] = "tune/_engine"
        # The toolchain's sysroot has glibc 2.28. tools/wheel has auditwheel check this tag.
        build_data.update(tag="py3-none-manylinux_2_28_x86_64", pure_python=False)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._prefix.cleanup()
