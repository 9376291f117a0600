"""Populations to test with, and the exploits that they went through."""

import pytest

UNIT = {"uniform": [0, 1]}
BOTH = pytest.mark.parametrize("kind", ["pbt", "pb2"])
EITHER_WAY = pytest.mark.parametrize("synch", [False, True])


def population(lab, params, domains, kind="pbt", members=4, steps=12, **options):
    key = "hyperparam_mutations" if kind == "pbt" else "hyperparam_bounds"
    settings = options.pop("settings", {})
    return lab.configure(
        options.pop("trainable", "climb"),
        params,
        options.pop("program", "population_worker"),
        num_samples=members,
        stop={"training_iteration": steps},
        scheduler={"type": kind, key: domains, "perturbation_interval": 2, **options},
        **settings,
    )


def exploits(lab):
    """Each with the results before and after it, and the donor's result that was cloned."""
    results = {(row["trial"], row["training_iteration"]): row for row in lab.results()}
    reached, saved_at, found = {}, {}, []
    for fact in lab.facts():
        if fact["type"] == "result_reported":
            reached[fact["trial"]] = fact["iteration"]
        elif fact["type"] == "checkpoint_committed":
            saved_at[fact["trial"], fact["checkpoint"]] = reached[fact["trial"]]
        elif fact["type"] == "trial_exploited":
            trial, donor = fact["trial"], fact["donor"]
            found.append(
                {
                    "before": results[trial, reached[trial]],
                    "after": results[trial, reached[trial] + 1],
                    "donor": results[donor, saved_at[donor, fact["checkpoint"]]],
                }
            )
    assert found, "nothing was exploited"
    return found
