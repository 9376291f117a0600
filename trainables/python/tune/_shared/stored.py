"""The folder in which `tune.run` stores a trainable. docs/resuming.md describes its files."""

import sys

MANIFEST, PICKLE, ARRAYS = "manifest.json", "objects.pickle", "arrays.bin"
PYTHON = f"{sys.implementation.name} {sys.version_info.major}.{sys.version_info.minor}"
