"""Descends x squared up to an epoch, from the state in a folder, and saves there."""

import argparse
import json
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
parser.add_argument("--state", type=Path)
parser.add_argument("--epochs", type=int)
args = parser.parse_args()

file = args.state / "state.json"
state = json.loads(file.read_text()) if file.exists() else {"epoch": 0, "x": 10.0}
while state["epoch"] < args.epochs:
    state["x"] -= args.lr * 2 * state["x"]
    state["epoch"] += 1
    print("epoch", state["epoch"], "loss", state["x"] ** 2)
file.write_text(json.dumps(state))
