"""Trainables for groups of workers."""

import json
import os
import random
import signal
import time
from pathlib import Path

NAMES = ["RANK", "LOCAL_RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT", "CUDA_VISIBLE_DEVICES"]


def maybe_die(trial):
    if (
        trial.rank == 1
        and trial.iteration == trial.config.get("die_at")
        and not Path("died").exists()
    ):
        Path("died").touch()
        os.kill(os.getpid(), signal.SIGKILL)


def walk(trial):
    """Each rank has a state and a generator of its own, and notes every step that it takes."""
    config = trial.config
    odd = config.get("odd") if trial.rank == 1 else None
    position = 0

    def save(folder):
        if odd == "save":
            raise OSError("cannot save")
        time.sleep(0.02 * trial.rank)
        if odd != "leaves_saving_to_rank_0":
            (folder / "position").write_text(str(position))

    def load(folder):
        nonlocal position
        position = int((folder / "position").read_text())

    if odd != "untracked":
        trial.track(save, load)
    print(
        "as", trial.rank, trial.world_size, trial.device, *(os.environ.get(name) for name in NAMES)
    )
    while trial.iteration < (2 if odd == "short" else config.get("steps", 6)):
        maybe_die(trial)
        if odd == "raise":
            raise ValueError("odd one out")
        if config.get("odd") == "raise" or (odd == "mute" and trial.iteration == 3):
            time.sleep(1000)
        position += random.randrange(1000)
        (trial.dir / f"{trial.rank}-{trial.iteration + 1}").write_text(str(position))
        try:
            trial.report({"score": position, "rank": trial.rank, "pid": os.getpid()})
        except BaseException:
            if odd == "swallow":
                return
            time.sleep(0.3 * (config.get("odd") == "swallow"))
            raise


def describe(trial):
    names = ["NODE_RANK", "GROUP_RANK", "GROUP_WORLD_SIZE", "MASTER_ADDR", "GLOO_SOCKET_IFNAME"]
    (trial.dir / f"rank{trial.rank}").write_text(json.dumps(list(map(os.environ.get, names))))
    trial.report({"score": 1})


def listen(trial):
    """Reports the addresses that this process listens on, after the tutorial's set-up."""
    import torch
    import torch.distributed as dist

    os.environ.update(MASTER_ADDR="localhost", MASTER_PORT="12355")
    dist.init_process_group("gloo", rank=trial.rank, world_size=trial.world_size)
    globals().setdefault("leaked", []).append(dist.group.WORLD)
    total = torch.tensor(trial.id)
    dist.all_reduce(total)
    own = {str(link.resolve()).rpartition("[")[2][:-1] for link in Path("/proc/self/fd").iterdir()}
    tables = (Path("/proc/net", name) for name in ("tcp", "tcp6"))
    rows = [row.split() for table in tables if table.exists() for row in table.open()]
    addresses = {row[1].partition(":")[0] for row in rows if row[3] == "0A" and row[9] in own}
    trial.report({"score": total, "addresses": sorted(addresses), "pid": os.getpid()})


def regress(trial):
    """DistributedDataParallel as its tutorial has it, with no clean-up."""
    import torch
    import torch.distributed as dist

    def join():
        dist.init_process_group("gloo")

    trial.cached("group", join) if trial.config.get("cached") else join()
    layer = torch.nn.Linear(4, 1)
    model = torch.nn.parallel.DistributedDataParallel(layer)
    if trial.config.get("leak"):
        globals()["leaked"] = model
    optimizer = torch.optim.Adam(model.parameters(), trial.config["lr"])
    trial.track(model=layer, optimizer=optimizer)
    while True:
        maybe_die(trial)
        inputs = torch.randn(16, 4)
        loss = torch.nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        told = [None] * trial.world_size
        own = [layer.weight.sum().item(), inputs.sum().item(), optimizer.param_groups[0]["lr"]]
        dist.all_gather_object(told, own)
        weights, inputs, rates = zip(*told)
        assert len(set(weights)) == 1
        assert len(set(inputs)) == trial.world_size
        assert set(rates) == {trial.config["lr"]}
        trial.report({"score": -loss.item(), "weights": weights[0], "pid": os.getpid()})
