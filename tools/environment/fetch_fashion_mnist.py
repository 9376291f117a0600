"""Puts Fashion-MNIST (Xiao, Rasul and Vollgraf 2017; MIT licence) into the folder given.

It comes from Debian's package where there is apt, and otherwise from the data set's home.
"""

import gzip
import hashlib
import shutil
import subprocess
import sys
import tempfile
import urllib.request
import zlib
from pathlib import Path

HOME = "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion"
PACKAGE = "dataset-fashion-mnist"
# Of the unpacked contents: Debian compresses the files anew.
SHA256 = {
    "train-images-idx3-ubyte.gz": (
        "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888"
    ),
    "train-labels-idx1-ubyte.gz": (
        "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9"
    ),
}


def is_sound(file: Path) -> bool:
    try:
        return hashlib.sha256(gzip.decompress(file.read_bytes())).hexdigest() == SHA256[file.name]
    except (OSError, EOFError, zlib.error):
        return False


def from_debian(scratch: Path) -> Path:
    """Unpacks the package without root: where apt has no lists yet, it gets private ones."""

    def run(*command: str | Path) -> None:
        subprocess.run(command, cwd=scratch, check=True, capture_output=True)

    try:
        run("apt-get", "download", PACKAGE)
    except subprocess.CalledProcessError:
        (scratch / "lists/partial").mkdir(parents=True)
        private = ("-o", f"Dir::State::Lists={scratch}/lists", "-o", f"Dir::Cache={scratch}")
        run("apt-get", *private, "update")
        run("apt-get", *private, "download", PACKAGE)
    run("dpkg-deb", "--extract", next(scratch.glob("*.deb")), "unpacked")
    return scratch / "unpacked/usr/share/datasets/fashion-mnist"


def from_home(scratch: Path) -> Path:
    for name in SHA256:
        with urllib.request.urlopen(f"{HOME}/{name}", timeout=60) as response:
            (scratch / name).write_bytes(response.read())
    return scratch


def fetch(target: Path) -> None:
    if all(is_sound(target / name) for name in SHA256):
        return
    print(f"setup: fetching Fashion-MNIST into {target}", file=sys.stderr)
    target.mkdir(parents=True, exist_ok=True)
    causes = []
    for source in (from_debian, from_home):
        with tempfile.TemporaryDirectory() as scratch:
            try:
                folder = source(Path(scratch))
                for name in SHA256:
                    if not is_sound(folder / name):
                        raise OSError(f"{name} has the wrong checksum")
                    shutil.copyfile(folder / name, target / name)
            except (OSError, subprocess.CalledProcessError) as error:
                causes.append(f"  {source.__name__}: {error}")
            else:
                return
    advice = f"Put {' and '.join(SHA256)} into {target}."
    sys.exit("\n".join(["setup: could not fetch Fashion-MNIST.", *causes, advice]))


if __name__ == "__main__":
    fetch(Path(sys.argv[1]))
