"""The real command on a real Slurm of two nodes, in private namespaces."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from driving import COUNTING, script
from groups import configure_ddp, expect_ddp_to_have_survived
from harness import ROOT, wait_for
from manual import examples
from populations import UNIT, exploits, population
from trainers import PBT, expect_clones_to_follow_their_configs, trainer

BOTH_NODES = ["--nodes=2", "--exclusive"]


class Slurm:
    def __init__(self, lab, home):
        self.lab = lab
        lab.environment["SLURM_CONF"] = f"{home}/slurm.conf"
        command = [ROOT / "tools/with-slurm", home, "sh", "-c", "echo up; cat"]
        self.keeper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.keeper.stdout.readline() == b"up\n"
        init = Path(f"/proc/{self.keeper.pid}/task/{self.keeper.pid}/children").read_text().strip()
        user = ["--user", "--preserve-credentials"] if os.geteuid() else []
        self.inside = [
            "nsenter",
            "-t",
            init,
            *user,
            "--net",
            "--uts",
            "--mount",
            "--pid",
            f"--wd={lab.folder}",
        ]

    def call(self, *command, status=0):
        return self.lab.finish(self.lab.spawn(*self.inside, *command), status)

    def start(self, *options):
        allocation = ["salloc", "--quiet", "--no-kill", *(options or BOTH_NODES)]
        return self.lab.spawn(*self.inside, *allocation, *self.lab.run_command(cpus=None))

    def run(self, *options, status=0):
        return self.lab.finish(self.start(*options), status)

    def submit(self, *options, status=0):
        tune = [self.lab.build / "bin/tune", "submit", self.lab.config, "--dir", self.lab.dir]
        return self.call(*tune, "--", *options, status=status)

    def job(self):
        return self.call("scontrol", "show", "job", 1).stdout

    def await_end(self):
        wait_for(lambda: not self.call("squeue", "--noheader").stdout)

    def named(self, name):
        """The ids of the lab's processes that have this name."""
        found = []
        for pid in self.lab.processes():
            try:
                if Path(f"/proc/{pid}/comm").read_text() == f"{name}\n":
                    found.append(pid)
            except OSError:
                continue
        return found


@pytest.fixture
def slurm(lab, request, monkeypatch):
    monkeypatch.setenv("SLURM_SELECT", getattr(request, "param", "CR_CPU"))
    if not shutil.which("slurmctld", path=f"{os.environ['PATH']}:/usr/sbin"):
        pytest.skip("there is no Slurm")
    # Short, since it holds sockets.
    with tempfile.TemporaryDirectory() as folder:
        cluster = Slurm(lab, f"{folder}/slurm")
        try:
            yield cluster
            wait_for(lambda: not lab.processes(), patience_s=20)
        finally:
            cluster.keeper.communicate()


def nodes_of(lab):
    return {(fact["trial"], fact["attempt"]): fact["nodes"] for fact in lab.facts("trial_started")}


def told_ranks(lab):
    return [json.loads(file.read_text()) for file in sorted(lab.trial_dir(0).glob("rank*"))]


def eight_waiting_at_step_6(lab, **params):
    params = {"x": UNIT, "steps": 10, "track": True, "wait_at": 6, **params}
    return lab.configure("walk", params, num_samples=8, checkpoint={"frequency": 4, "keep_best": 0})


def await_step_5(lab):
    wait_for(lambda: len(lab.facts("result_reported")) >= 40)


def expect_nothing_lost(lab, new_lab):
    undisturbed = new_lab()
    shutil.copy(lab.config, undisturbed.config)
    (undisturbed.folder / "go").touch()
    undisturbed.run(cpus=8)
    assert lab.outcome() == undisturbed.outcome()
    assert lab.trials("status") == ["TERMINATED"] * 8
    assert not lab.facts("attempt_failed")


def test_each_node_trains_stacks_and_only_a_guilty_lane_pays(lab, slurm):
    params = {"x": UNIT, "steps": 5, "fault": {"grid_search": ["crash"] + [""] * 39}}
    lab.configure("walker", params, "lane_worker", trials_per_worker=4)
    slurm.run(*BOTH_NODES, status=1)
    assert set(nodes_of(lab).values()) == {"n1", "n2"}
    assert lab.trials("status") == ["ERROR"] + ["TERMINATED"] * 39
    assert max(lab.metric("lanes")) == 4


def test_asha_uses_every_node_cpu_and_gpu_with_the_config_unchanged(lab, slurm):
    params = {"x": UNIT, "steps": 9, "step_s": 0.01, "fault": "boom", "fault_trials": [30]}
    lab.configure(
        "walk", params, num_samples=40, scheduler="asha", resources_per_trial={"gpu": 0.5}
    )
    finished = slurm.run(*BOTH_NODES, "--gres=gpu:2", status=1)
    assert "8 at a time on 2 nodes" in finished.stderr
    started = lab.facts("trial_started")
    assert {(fact["nodes"], fact["gpus"]) for fact in started} == {
        (n, g) for n in ("n1", "n2") for g in "01"
    }
    assert len({fact["pid"] for fact in started}) == 8 + 1  # for the free retry of trial 30
    assert lab.trials("status").count("TERMINATED") == 39
    assert {1, 9} <= set(lab.trials("training_iteration"))
    assert "last words" in (lab.trial_dir(30) / "error.txt").read_text()
    assert not list(lab.dir.glob(".probe*"))


@pytest.mark.parametrize(
    ("options", "told"),
    [
        (["--ntasks=3", "--cpus-per-task=2"], "6 at a time on 2 nodes"),
        (["--nodes=2", "--ntasks-per-node=2", "--gpus-per-task=1"], "4 at a time on 2 nodes"),
        (["--nodes=2", "--ntasks-per-node=4", "--gpus=3"], "3 at a time on 2 nodes"),
        (["--cpus-per-task=3", "srun"], "3 at a time on 1 node"),
    ],
    ids=["tasks", "gpus-per-task", "gpus", "inside-a-step"],
)
def test_an_allocation_of_any_shape_is_used_whole(lab, slurm, options, told):
    gpu = int("--gpus" in str(options))
    lab.configure("walk", {"steps": 1}, num_samples=8, resources_per_trial={"gpu": gpu})
    assert told in slurm.run(*options).stderr


def test_a_heterogeneous_job_runs_on_every_component(lab, slurm):
    lab.configure("meet", {"peers": 6}, num_samples=6, resources_per_trial={"gpu": 0.25})
    first = ["--cpus-per-task=2", "--gpus-per-task=1", "--ntasks=1"]
    assert "6 at a time on 2 nodes" in slurm.run(*first, ":", "--ntasks=4", "--gpus=2").stderr
    seats = {(fact["nodes"], fact["gpus"]) for fact in lab.facts("trial_started")}
    assert sorted(len([each for each in seats if each[0] == n]) for n in ("n1", "n2")) == [1, 2]


@pytest.mark.parametrize("slurm", ["CR_Core"], indirect=True)
def test_a_job_without_hyperthreads_runs_one_trial_a_core(lab, slurm):
    lab.configure("walk", {"steps": 1}, num_samples=8)
    assert "4 at a time on 2 nodes" in slurm.run(*BOTH_NODES, "--hint=nomultithread").stderr


def test_the_user_s_own_variables_reach_neither_srun_nor_a_worker_s_rank(lab, slurm):
    (lab.folder / "train.py").write_text(
        "import os\ndef train(trial): return {'score': 1, 'names': list(os.environ)}\n"
    )
    lab.configure({"python": "train.py:train"}, {}, None)
    slurm.run(*BOTH_NODES, "--ntasks-per-node=2", "env", "SLURM_DEBUG=2")
    (names,) = map(set, lab.metric("names"))
    assert {"SLURM_JOB_ID", "SLURMD_NODENAME"} <= names
    assert not {"SLURM_NTASKS", "SLURM_PROCID", "SLURM_LOCALID", "SLURM_NTASKS_PER_NODE"} & names


def test_ranks_know_their_node_and_only_a_group_that_spans_nodes_leaves_loopback(lab, slurm):
    resources = {"workers": 2, "cpu": 3}
    lab.configure_python("describe", {}, "group_worker.py", resources_per_trial=resources)
    slurm.run()
    assert told_ranks(lab) == [
        ["0", "0", "2", "localhost", None],
        ["1", "1", "2", "localhost", None],
    ]
    shutil.rmtree(lab.dir)
    resources["cpu"] = 2
    lab.configure_python("describe", {}, "group_worker.py", resources_per_trial=resources)
    slurm.run()
    assert told_ranks(lab) == [["0", "0", "1", "127.0.0.1", "lo"]] * 2


def test_pbt_exploits_across_nodes(lab, slurm):
    population(
        lab,
        {},
        {"lr": {"loguniform": [1e-5, 0.1]}, "mix": UNIT},
        trainable="drift",
        members=8,
        synch=True,
    )
    slurm.run()
    nodes, crossings = {}, 0
    for fact in lab.facts("trial_started"):
        crossings += "donor" in fact and fact["nodes"] != nodes[fact["donor"]]
        nodes[fact["trial"]] = fact["nodes"]
    assert crossings > 0
    assert all(
        -0.5 < each["after"]["metrics"]["score"] - each["donor"]["metrics"]["score"] < 1.5
        for each in exploits(lab)
    )


def test_a_node_that_is_set_down_costs_no_retry_and_no_result(lab, slurm, new_lab):
    eight_waiting_at_step_6(lab)
    process = slurm.start()
    await_step_5(lab)
    slurm.call("scontrol", "update", "nodename=n2", "state=down", "reason=test")
    wait_for(lambda: len(lab.facts("trial_paused")) == 4)
    (lab.folder / "go").touch()
    assert "the node n2 is lost" in lab.finish(process).stderr
    again = [fact for fact in lab.facts("trial_started") if fact["attempt"] == 1]
    assert [(fact["nodes"], fact["checkpoint"]) for fact in again] == [("n1", 0)] * 4
    expect_nothing_lost(lab, new_lab)


@pytest.mark.full
def test_a_silent_node_is_given_up_and_its_late_writes_spoil_nothing(lab, slurm, new_lab):
    eight_waiting_at_step_6(lab, save_s=1)
    process = slurm.start()
    wait_for(lambda: len(list(lab.dir.glob("trials/*/.saving_0_4"))) == 8)
    on_n2 = [
        pid
        for pid in slurm.named("tune-agent") + slurm.named("test_worker")
        if b"SLURMD_NODENAME=n2" in Path(f"/proc/{pid}/environ").read_bytes()
    ]
    for pid in on_n2:
        os.kill(pid, signal.SIGSTOP)
    (lab.folder / "go").touch()
    wait_for(lambda: len(lab.facts("trial_paused")) == 4)
    wait_for(lambda: any(attempt == 1 for _, attempt in nodes_of(lab)))
    wait_for(lambda: not list(lab.dir.glob("trials/*/.saving_0_4")))
    # Slurm has killed those workers, and tune has deleted their unfinished saves. On a node that
    # was only cut off, they would write on.
    for fact in lab.facts("trial_paused"):
        late = lab.trial_dir(fact["trial"]) / ".saving_0_4/walk"
        late.mkdir(parents=True, exist_ok=True)
        (late / "position").write_text("999999")
    assert "has been silent for 30 s" in lab.finish(process).stderr
    expect_nothing_lost(lab, new_lab)


def test_a_killed_controller_leaves_no_step_behind_and_resumes(lab, slurm, new_lab):
    eight_waiting_at_step_6(lab)
    process = slurm.start(
        *BOTH_NODES, "sh", "-c", '"$@"; while [ ! -e go ]; do sleep 0.05; done; "$@"', "-"
    )
    await_step_5(lab)
    os.kill(*slurm.named("tune"), signal.SIGKILL)
    wait_for(
        lambda: not slurm.named("srun") + slurm.named("tune-agent") + slurm.named("test_worker"), 20
    )
    wait_for(lambda: "tune-agent" not in slurm.call("squeue", "--steps").stdout, 20)
    (lab.folder / "go").touch()
    lab.finish(process)
    expect_nothing_lost(lab, new_lab)


@pytest.mark.parametrize(
    "cause", ["time limit", pytest.param("preemption", marks=pytest.mark.full)]
)
def test_a_submitted_job_saves_requeues_and_resumes_by_itself(lab, slurm, new_lab, cause):
    eight_waiting_at_step_6(lab)
    assert "Submitted batch job 1" in slurm.submit(*BOTH_NODES, "--time=30").stdout
    await_step_5(lab)
    if cause == "preemption":
        slurm.call("sbatch", "--partition=urgent", *BOTH_NODES, "--wrap=true")
    else:
        slurm.call("scancel", "--batch", "--signal=USR1", 1)
    wait_for(lambda: "stopping" in (lab.dir / "slurm.log").read_text())
    (lab.folder / "go").touch()
    wait_for(lambda: "JobState=PENDING" in slurm.job())
    # Slurm would wait two minutes, since a node refuses a job in the second that it ended there.
    time.sleep(2)
    slurm.call("scontrol", "update", "job=1", "StartTime=now")
    slurm.await_end()
    assert "JobState=COMPLETED" in slurm.job()
    assert len(lab.facts("result_reported")) == 80
    log = (lab.dir / "slurm.log").read_text()
    assert log.index("Running") < log.index("requeueing") < log.index("Resuming")
    expect_nothing_lost(lab, new_lab)


@pytest.mark.full
def test_slurm_itself_gives_the_warning_before_the_time_limit(lab, slurm):
    lab.configure("walk", {"track": True, "step_s": 0.05})
    slurm.submit("--time=1")
    wait_for(lambda: "Restarts=1" in slurm.job())
    assert lab.facts()[-1]["type"] in ("trial_paused", "checkpoint_dropped")
    slurm.call("scancel", 1)


def test_the_manual_s_commands_queue_a_run_and_watch_it_end(lab, slurm):
    lab.configure("walk", {"steps": 2}, num_samples=3)
    lab.environment["PATH"] += f":{lab.build}/bin"
    assert "3 terminated" in slurm.call("bash", "-ec", examples("clusters", "sh")[0]).stdout
    slurm.await_end()


def test_a_job_that_is_cancelled_or_refused_is_not_queued_again(lab, slurm):
    eight_waiting_at_step_6(lab)
    assert "the job is not queued" in slurm.submit("--partition=none", status=2).stderr
    assert not lab.dir.exists()
    slurm.submit(*BOTH_NODES)
    await_step_5(lab)
    slurm.call("scancel", 1)
    slurm.await_end()
    assert "JobState=CANCELLED" in slurm.job()
    assert not lab.facts("attempt_failed")


def test_a_queued_job_is_awaited_and_keeps_its_directory(lab, slurm):
    lab.configure("walk", {"steps": 1}).run()
    before = (lab.dir / "experiment.json").read_text()
    tune = lab.build / "bin/tune"
    more = [tune, "submit", lab.dir, "--set", "num_samples=3", "--"]
    slurm.call(*more, "--partition=none", status=2)
    assert (lab.dir / "experiment.json").read_text() == before
    assert "num_samples: 1 -> 3" in slurm.call(*more, "--hold").stderr
    assert "already has job" in slurm.submit(status=2).stderr

    watcher = lab.spawn(*slurm.inside, tune, "status", lab.dir, "--watch")
    follower = lab.spawn(*slurm.inside, tune, "export", lab.dir, "--follow")
    job = watcher.stdout.readline().removeprefix("Waiting for Slurm job ").rstrip(".\n")
    slurm.call("scontrol", "release", job)
    assert "3 terminated" in lab.finish(watcher).stdout
    assert len(lab.finish(follower).stdout.splitlines()) == 3


def test_a_job_that_can_keep_nothing_is_not_requeued_for_ever(lab, slurm):
    lab.configure("walk", {"step_s": 0.01})
    slurm.submit()
    wait_for(lambda: lab.facts("result_reported"))
    slurm.call("scancel", "--batch", "--signal=USR1", 1)
    assert "slurm.log" in slurm.call(lab.build / "bin/tune", "status", lab.dir, "--watch").stdout
    log = (lab.dir / "slurm.log").read_text()
    assert "so it is not requeued" in log
    assert f"submit {lab.dir}" in log


def test_a_node_on_which_nothing_starts_is_given_up_and_fails_no_trial(lab, slurm):
    (lab.folder / "picky.py").write_text(
        "import os\nassert os.environ['SLURMD_NODENAME'] in os.environ['GOOD'], 'stale mount'\n"
        "def train(trial): return {'score': 1}\n"
    )
    lab.configure({"python": "picky.py:train"}, {}, None, num_samples=200)
    lab.environment["GOOD"] = "neither"
    assert "stale mount" in slurm.run(status=2).stderr
    lab.environment["GOOD"] = "n2"
    assert "the node n1 is given up" in slurm.run().stderr
    assert lab.trials("status") == ["TERMINATED"] * 200


def test_what_cannot_run_in_the_allocation_is_refused_with_nothing_written(lab, slurm):
    lab.configure("walk", resources_per_trial={"workers": 9})
    assert "9 workers, but this run has room for 8" in slurm.run(status=2).stderr
    lab.configure("walk", resources_per_trial={"gpu": 1})
    assert "Ask Slurm for some" in slurm.run("--nodes=2", status=2).stderr
    assert not lab.dir.exists()

    # A file system that only the controller has.
    lab.dir.mkdir()
    lab.configure("walk")
    private = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none experiment && exec "$@"', "-"]
    assert (
        "Give a --dir on a file system that all the nodes share"
        in slurm.run(*BOTH_NODES, *private, status=2).stderr
    )


def test_a_group_that_loses_a_node_for_good_stops_and_can_be_resumed(lab, slurm):
    params = {"steps": 8, "track": True, "wait_at": 6}
    lab.configure("walk", params, resources_per_trial={"workers": 2, "cpu": 3})
    process = slurm.start()
    wait_for(lambda: len(lab.facts("result_reported")) == 5)
    slurm.call("scontrol", "update", "nodename=n2", "state=down", "reason=test")
    assert "the nodes that are left cannot hold a trial" in lab.finish(process, 1).stderr
    (lab.folder / "go").touch()
    lab.run(cpus=6)
    assert not lab.facts("attempt_failed")


@pytest.mark.unsanitized
@pytest.mark.parametrize("scheduler", [pytest.param("asha", marks=pytest.mark.full), "pbt"])
def test_ddp_across_the_nodes_survives_a_killed_rank(lab, slurm, scheduler):
    configure_ddp(lab, scheduler, {"die_at": 5}, max_failures=1)
    slurm.run("--nodes=2", "--ntasks-per-node=1")
    assert set(nodes_of(lab).values()) == {"n1,n2"}
    expect_ddp_to_have_survived(lab, scheduler)


def test_a_script_that_calls_run_uses_every_node_of_its_allocation(lab, slurm):
    source = script(COUNTING, "run(train, num_samples=8, cpus=None)")
    process = lab.spawn(*slurm.inside, "salloc", *BOTH_NODES, *lab.python_command(source))
    await_step_5(lab)
    (lab.folder / "go").touch()
    lab.finish(process)
    assert len(set(nodes_of(lab).values())) == 2
    assert lab.metric("score") == [10] * 8


@pytest.mark.full
@pytest.mark.unsanitized
def test_lightning_trains_across_two_nodes_under_pbt(lab, slurm):
    group = {"workers": 2, "cpu": 3}
    trainer(lab, "lightning", num_samples=3, scheduler=PBT, resources_per_trial=group)
    slurm.run()
    assert all(len(set(fact["nodes"].split(","))) == 2 for fact in lab.facts("trial_started"))
    expect_clones_to_follow_their_configs(lab, workers=2)
