"""Where the engine is."""

import os

from tune._driver.error import Error


def find_program() -> str:
    """The wheel holds an installation, and any other installation holds this package."""
    package = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
    for prefix in (f"{package}/_engine", package.removesuffix("/share/tune/python/tune")):
        if os.path.isfile(program := f"{prefix}/bin/tune"):
            return program
    raise Error(
        f"{package} comes without the tune program. Install the wheel, or import the package "
        "from an installation's share/tune/python."
    )
