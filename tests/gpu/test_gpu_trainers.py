"""Lightning and the Hugging Face Trainer on a share of a GPU."""

import importlib.util

import pytest
from trainers import EACH_FRAMEWORK, PBT, expect_clones_to_follow_their_configs, trainer


@pytest.mark.full
@pytest.mark.unsanitized
@EACH_FRAMEWORK
def test_pbt_on_a_share_trains_by_the_config(lab, framework):
    if not importlib.util.find_spec(framework):
        pytest.skip(f"there is no {framework}")
    trainer(lab, framework, num_samples=3, scheduler=PBT, resources_per_trial={"gpu": 0.5}).run()
    expect_clones_to_follow_their_configs(lab)
    assert set(lab.metric("eval_gpu")) == {1}
