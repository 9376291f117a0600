"""Whose code a source file is."""

from __future__ import annotations

import os

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def is_library_file(file: str | None) -> bool:
    """Whether it belongs to Python or an installed package. A built-in module has no file."""
    return not file or file.startswith(_STANDARD_LIBRARY) or "-packages" + os.sep in file
