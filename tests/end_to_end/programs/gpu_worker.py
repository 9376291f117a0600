"""PyTorch trainables that do on a GPU what ordinary training code does."""

import os

import torch


def metrics(trial):
    loss = torch.full((1, 1), 0.25, device=trial.device, requires_grad=True) * 2
    hits = torch.arange(4, device=trial.device) > 0
    trial.report({"score": loss, "all": {"hits": hits.sum(), "any": hits.any()}, "h": loss.half()})


class Average:
    """Has no tensors, or only a placeholder, until its first update."""

    def __init__(self):
        self.state = {"shadow": None, "scale": torch.zeros(4), "history": []}

    def state_dict(self):
        return self.state

    def load_state_dict(self, state):
        self.state = state

    def update(self, weight):
        state = self.state
        if state["shadow"] is None:
            state["shadow"], state["scale"] = weight.clone(), weight.abs() + 1
        state["shadow"].lerp_(weight / state["scale"], 0.1)
        state["history"].append(weight.cpu() + sum(state["history"]))


class Counting(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(4), requires_grad=False)
        self.total = 0

    def get_extra_state(self):
        return self.total

    def set_extra_state(self, total):
        self.total = total


def lazy(trial):
    model, average = Counting().to(trial.device), Average()
    trial.track(model=model, average=average)
    while True:
        model.weight += torch.randn(4).to(trial.device)
        model.total = model.total + model.weight
        average.update(model.weight)
        score = (average.state["shadow"] + model.total).sum()
        trial.report({"score": score, "device": str(score.device)})


def scaled(trial):
    """Mixed precision as its recipe has it, with a generator of its own on the device."""
    weight = torch.nn.Linear(2, 1).to(trial.device)
    optimizer = torch.optim.SGD(weight.parameters(), 0.01)
    scaler = torch.amp.GradScaler("cuda", 4, growth_interval=1, enabled=trial.device != "cpu")
    own = torch.Generator(trial.device).manual_seed(trial.seed)
    trial.track(weight=weight, optimizer=optimizer, scaler=scaler, own=own)
    while True:
        inputs = torch.randn(2, device=trial.device, generator=own)
        optimizer.zero_grad()
        scaler.scale(weight(inputs).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        draws = {"own": inputs[0], "shared": torch.rand((), device=trial.device)}
        trial.report({"score": scaler.get_scale(), **draws})


def draw_after_caching(trial):
    trial.cached("data", lambda: torch.rand(1, device=trial.device))
    trial.report({"score": torch.rand((), device=trial.device)})


def pickled(trial):
    """Saves with torch.save, with one `habit` or another."""
    habit = trial.config.get("habit")
    device = "cuda" if habit == "always_cuda" else trial.device
    weight = torch.zeros(8, device=device)

    def load(folder):
        options = {} if habit == "no_map_location" else {"map_location": device}
        saved, saved_on = torch.load(folder / "weight.pt", **options)
        if habit != "skips_other_devices" or saved_on == device:
            weight.copy_(saved)

    trial.track(lambda folder: torch.save((weight, device), folder / "weight.pt"), load)
    while True:
        step = torch.randn(8).to(device) + 1
        weight += torch.nn.functional.dropout(step, 0.5 * (habit == "dropout"))
        trial.report({"score": weight.square().sum()})


def multiply(trial):
    """Keeps nothing, unless it is told to leak."""
    square = torch.ones(8, 8, device=trial.device)
    leak = torch.empty(trial.config.get("mb", 0) << 20, dtype=torch.uint8, device=trial.device)
    globals().setdefault("hoard", []).append(leak)
    trial.report({"score": (square @ square).sum(), "pid": os.getpid()})


def hog(trial):
    memory = torch.cuda.get_device_properties(trial.device).total_memory
    torch.empty(memory + 1, dtype=torch.uint8, device=trial.device)


def look_up(trial):
    row = torch.tensor([trial.config["row"]], device=trial.device)
    trial.report({"score": torch.ones(2, device=trial.device)[row], "pid": os.getpid()})


def all_reduce(trial):
    torch.cuda.set_device(trial.device)
    torch.distributed.init_process_group("nccl")
    count = torch.ones((), device=trial.device)
    torch.distributed.all_reduce(count)
    trial.report({"score": count, "pid": os.getpid()})
