"""What real sites do that a private Slurm cannot be made to: banners, time-outs, other clusters."""

import pytest
from harness import lines_of, wait_for

FORGOTTEN = "echo 'slurm_load_jobs error: Invalid job id specified' >&2; exit 1"
BUSY = "echo 'slurm_load_jobs error: Socket timed out on send/recv operation' >&2; exit 1"


def install(lab, **commands):
    for name, body in commands.items():
        (lab.folder / "new").write_text(
            f'#!/bin/sh\necho "$*" >>{lab.folder}/{name}.calls\n{body}\n'
        )
        (lab.folder / "new").chmod(0o755)
        (lab.folder / "new").rename(lab.folder / name)
    lab.environment["PATH"] = f"{lab.folder}:{lab.environment['PATH']}"


def calls(lab, name):
    return lines_of(lab.folder / f"{name}.calls")


def submit(lab, status=0):
    return lab.configure("walk").tune("submit", lab.config, "--dir", lab.dir, status=status)


@pytest.mark.parametrize(
    ("printed", "asked"),
    [
        ("Heron3 is 85%% full\\nSubmitted batch job 704\\n12 jobs wait", "--jobs=704"),
        ("Submitted batch job 704 on cluster far-2", "--jobs=704 --clusters=far-2"),
        ("Quota: 85\\n704;far", "--jobs=704 --clusters=far"),
    ],
    ids=["banner", "cluster", "parsable"],
)
def test_the_job_s_id_is_found_in_whatever_sbatch_prints(lab, printed, asked):
    install(lab, sbatch=f"printf '{printed}\\n'", squeue="echo 'CLUSTER: far'; echo 704+0")
    submit(lab)
    assert "already has job 704" in submit(lab, status=2).stderr
    assert calls(lab, "squeue")[0].endswith(asked)
    install(lab, squeue="echo 'Maintenance on 704 nodes'")
    submit(lab)


def test_a_slurm_that_does_not_answer_is_not_taken_for_an_ended_job(lab):
    install(lab, sbatch="echo Submitted batch job 7", squeue=BUSY)
    submit(lab)
    assert "cannot tell whether job 7 is still queued" in submit(lab, status=2).stderr
    assert len(calls(lab, "sbatch")) == 1
    watcher = lab.spawn(lab.build / "bin/tune", "status", lab.dir, "--watch")
    wait_for(lambda: len(calls(lab, "squeue")) == 3)
    install(lab, squeue=FORGOTTEN)
    assert lab.finish(watcher).stderr.count("still waiting for job 7") == 1


def test_a_node_without_gpus_does_not_inherit_the_submitter_s(lab):
    run_here = 'while [ "${1#--}" != "$1" ]; do shift; done; exec "$@"'
    busy_once = f"[ -e asked ] || {{ touch asked; {BUSY}; }}; echo JobId=5 Nodes=n1 GRES="
    install(lab, srun=run_here, scontrol=busy_once)
    lab.environment.update(SLURM_JOB_ID="5", SLURM_JOB_NODELIST="n1", CUDA_VISIBLE_DEVICES="0")
    lab.configure("walk", resources_per_trial={"gpu": 1})
    assert "largest node has 0 GPUs" in lab.run(cpus=None, status=2).stderr
