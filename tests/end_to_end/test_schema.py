"""The JSON Schema takes and refuses what the reader does."""

import copy
import json
import re

import jsonschema
import pytest
from harness import ROOT

SCHEMA = json.loads((ROOT / "tune/config/config.schema.json").read_text())
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)
BASE = {"trainable": "noop", "metric": "score", "mode": "max", "num_samples": 2}
SEARCHERS = ["random", "sobol", "tpe", "gp", "auto"]
PLACES = [
    *({key: {}} for key in ("checkpoint", "resources_per_trial")),
    *({"search": {"type": kind}} for kind in SEARCHERS),
    *({"scheduler": {"type": kind}} for kind in ("fifo", "asha", "median")),
    {"scheduler": {"type": "pbt", "hyperparam_mutations": {"x": [1, 2]}}},
    {"scheduler": {"type": "pb2", "hyperparam_bounds": {"x": [0.5, 2]}}},
    {"trainable": {"python": "json:loads"}},
    {"trainable": {"script": ["true"]}},
    {"trainable": {"command": ["true"]}},
    {},
]
VALUES = [None, True, -2, -1, 0, 0.25, 1, 1.5, 2, "max", "", [], {}]
# What lies in two keys together, or on the disk, is beyond a schema.
BEYOND = re.compile(
    "is more than max_t|nothing limits|not a folder|not on PATH|unknown trainable|no group"
)


def expect_agreement(lab, config):
    lab.config.write_text(json.dumps(config))
    process = lab.spawn(lab.build / "bin/tune", "check", lab.config)
    error = process.communicate()[1]
    assert VALIDATOR.is_valid(config) == (process.returncode == 0) or BEYOND.search(error), (
        config,
        error,
    )
    return error


def test_the_schema_is_one_and_takes_every_example():
    VALIDATOR.check_schema(SCHEMA)
    for file in [*ROOT.glob("configs/*.json"), *ROOT.glob("tools/programs/cli/templates/*/*.json")]:
        VALIDATOR.validate(json.loads(re.sub(r"(?m)(^|\s)//.*", "", file.read_text())))


def property_names(part):
    if isinstance(part, dict):
        own = set(part.get("properties", {}))
        return own | property_names(list(part.values()))
    return set().union(*map(property_names, part)) if isinstance(part, list) else set()


@pytest.mark.unsanitized
@pytest.mark.parametrize("place", PLACES, ids=str)
def test_both_know_the_same_keys_and_values(lab, place):
    def with_member(key, value):
        config = copy.deepcopy({**BASE, **place})
        (config[next(iter(place))] if place else config)[key] = value
        return config

    told = expect_agreement(lab, with_member("zzzzzzzz", 1))
    known = set(re.findall(r'"(\w+)"', told))
    names = property_names(SCHEMA) - {"$schema", "warm_start", "type"}
    assert known - {"warm_start", "type"} <= names
    assert known
    own = set(next(iter(place.values()), {}))
    for key in sorted(names - own):
        has_it = VALIDATOR.is_valid(with_member(key, None)) or key in BASE
        if has_it and not (place and key in BASE):
            for value in VALUES:
                if value is not None or key not in ("python", "script", "command"):
                    expect_agreement(lab, with_member(key, value))
        else:
            expect_agreement(lab, with_member(key, 1))


@pytest.mark.unsanitized
def test_both_know_the_same_types_and_domains(lab):
    for key in ("search", "scheduler"):
        named = SCHEMA["properties"][key]["anyOf"][1]["properties"]["type"]["enum"]
        assert set(re.findall(r'"(\w+)"', expect_agreement(lab, {**BASE, key: "zzzz"}))) - {
            "zzzz"
        } <= set(named)
        for kind in named:
            expect_agreement(lab, {**BASE, key: kind})
    for domain in SCHEMA["definitions"]["space"]["properties"]:
        for arguments in ([1, 9], [1, 9, 2], [0, 9], [0.5, 9], [1, 9, 0], ["a", "b"], [], 3):
            expect_agreement(lab, {**BASE, "param_space": {"a": [{"b": {domain: arguments}}]}})
    expect_agreement(lab, {**BASE, "param_space": {"a": {"uniform": [0, 1], "b": 1}}})
    for bound in (1, "a", {"below": 1}, {"above": 1}, {}, None):
        expect_agreement(lab, {**BASE, "stop": {"reward": bound}, "$schema": "config.schema.json"})
