"""The GPUs that this process may use, and an MPS daemon of its own for one of them."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from typing import NamedTuple

MPS_CONTROL = "nvidia-cuda-mps-control"
_LIST_CARDS = """
import json, torch
cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
print(json.dumps([[f"GPU-{card.uuid}", card.name] for card in cards]))
"""


class Card(NamedTuple):
    #: What CUDA_VISIBLE_DEVICES calls it.
    id: str
    uuid: str
    name: str


def visible_cards(environment: Mapping[str, str] = os.environ) -> list[Card]:
    """As PyTorch sees them, so other people's cards on a shared host are not among them."""
    cards = json.loads(
        subprocess.check_output([sys.executable, "-c", _LIST_CARDS], env=environment)
    )
    listed = environment.get("CUDA_VISIBLE_DEVICES")
    ids = listed.split(",") if listed else map(str, range(len(cards)))
    return [Card(each, uuid, name) for each, (uuid, name) in zip(ids, cards)]


@contextlib.contextmanager
def sharing(card: Card, environment: Mapping[str, str], mps: bool) -> Iterator[dict[str, str]]:
    """An environment that sees only `card`: through a private MPS daemon, or else through none."""
    with tempfile.TemporaryDirectory() as folder:
        own = {
            **environment,
            "CUDA_VISIBLE_DEVICES": card.uuid if mps else card.id,
            "CUDA_MPS_PIPE_DIRECTORY": folder,
            "CUDA_MPS_LOG_DIRECTORY": folder,
        }
        if mps:
            subprocess.run([MPS_CONTROL, "-d"], env=own, check=True)
        try:
            yield own
        finally:
            if mps:
                subprocess.run([MPS_CONTROL], input=b"quit\n", env=own, check=True)
