"""What tune knows of one optimizer, and how that changes what it and its schedulers load."""

from __future__ import annotations

import json
import weakref
import zlib
from collections.abc import Callable
from typing import Any

from tune._state import optim
from tune._state.optim import options
from tune._state.optim.config_change import ConfigChange, numbers_in
from tune._state.optim.moments import dtypes_of, mend_moments
from tune._state.optim.options import Group, comparable, merge, options_of
from tune._state.optim.schedule import Note, Schedule
from tune._state.optim.step_log import StepLog
from tune._state.tensors import is_tensor

#: The key of the note in a state_dict. Its value is a string, which every way of saving can hold.
KEY = "tune"
# In place of a checksum, so that the state counts as another config's.
_UNKNOWN_CONFIG = 0

State = dict[str, Any]


def _config_note() -> Note:
    config = optim.current.config
    if config is None:
        return {"config": None, "numbers": {}}
    crc = zlib.crc32(json.dumps(config, skipkeys=True, default=repr).encode())
    return {"config": crc, "numbers": numbers_in(config)}


def _split(saved: State) -> tuple[State, Note | None]:
    state = {key: value for key, value in saved.items() if key != KEY}
    return state, json.loads(saved[KEY]) if isinstance(saved.get(KEY), str) else None


def _check_kind(note: Note, target: Any) -> None:
    if (kind := note.get("kind", type(target).__name__)) != type(target).__name__:
        raise ValueError(f"it is {kind} in the checkpoint, but {type(target).__name__} here")


class OptimizerHistory:
    """A saved state's note is compared with what is declared here. Under the same config the state
    loads as it is. Under another, the options are merged, and the schedule is replayed as soon as
    every scheduler that had stepped is loaded; until then, the saved rates are only scaled."""

    def __init__(self, optimizer: Any) -> None:
        self._optimizer = weakref.ref(optimizer)
        self._context: optim.AttemptContext | None = None
        self.schedule = Schedule(optimizer, [])
        self.declared: list[Group] = []
        #: The parameters of each group that a load has added, by their ids.
        self.restored_groups: list[list[int]] = []
        self._is_tracked = self._has_loaded = False
        # The note of the schedulers that have been loaded, if that calls for a replay.
        self._to_replay: Note | None = None
        self._loaded_groups: tuple[Note, list[Group]] | None = None
        self.enter()
        self.declare()

    @property
    def optimizer(self) -> Any:
        return self._optimizer()

    def enter(self) -> None:
        """A class trainable may keep its optimizer from one attempt to the next."""
        if self._context is not optim.current:
            self._context = optim.current
            self._is_tracked = self._has_loaded = False
            self._loaded_groups = None
            self._context.histories.add(self)

    def declare(self, *new_schedulers: Any) -> None:
        """The options and the schedulers, as they stand now, are what the config asks for."""
        known = self.schedule.schedulers()
        new = [each for each in new_schedulers if not any(each is other for other in known)]
        self.declared = list(map(options_of, self.optimizer.param_groups))
        self.schedule, self._to_replay = Schedule(self.optimizer, known + new), None

    def on_track(self, *schedulers: Any) -> None:
        if not self._is_tracked:
            self.declare(*schedulers)
        self._is_tracked = True

    def on_groups_about_to_be_restored(self) -> None:
        """For code that overwrites `param_groups` with the saved ones before it loads the state, as
        Lightning's fine-tuning callbacks do. Those values are not the config's."""
        self.declare()
        self._has_loaded = True

    def on_scheduler_made(self, scheduler: Any) -> None:
        if self._is_in_use():
            self.schedule.member(scheduler)
        else:
            self.declare(scheduler)

    def is_between_tracks(self) -> bool:
        """Whether the set-up goes on, although `track` has declared the optimizer."""
        context = optim.current
        has_begun = context.is_in_loop or context.has_reported or self.schedule.has_stepped
        return self._is_tracked and context.config is not None and not has_begun

    def make_scheduler_as_declared(self, scheduler: Any, make: Callable[[], object]) -> None:
        """Makes it as if that had come before the `track` that has loaded the optimizer."""
        groups = self.optimizer.param_groups
        if self._loaded_groups is not None:
            for group, declared in zip(groups, self.declared):
                for key in options_of(group).keys() - declared.keys():
                    del group[key]
                group.update(options.snapshot(declared))
        make()
        self.declare(scheduler)
        if self._loaded_groups is not None:
            for group, merged in zip(groups, self._merge_groups(*self._loaded_groups)):
                group.update(options_of(merged))

    def on_group_added(self) -> None:
        self.declared += map(options_of, self.optimizer.param_groups[len(self.declared) :])
        if self._is_in_use():
            self.schedule.log = None
        else:
            self.declare()

    def has_anything_to_note(self) -> bool:
        return self.schedule.has_stepped or self._has_loaded or optim.current.has_reported

    def note(self, scheduler: Any = None) -> str:
        note = {
            **_config_note(),
            **self.schedule.note(self.optimizer),
            "declared": list(map(comparable, self.declared)),
            "kind": type(self.optimizer if scheduler is None else scheduler).__name__,
        }
        if scheduler is None:
            note.update(
                defaults=comparable(self.optimizer.defaults), dtypes=dtypes_of(self.optimizer)
            )
        else:
            member = self.schedule.member(scheduler)
            note.update(number=member.number, scheduler=comparable(member.state))
        return json.dumps(note)

    def load_optimizer(self, saved: State, load: Callable[[State], Any]) -> Any:
        optimizer, (state, note) = self.optimizer, _split(saved)
        if saved.get(KEY) == self.note():  # as when Accelerate moves it to a device
            result = load(state)
            mend_moments(optimizer, state, keeps_dtypes=True)
            return result
        if note is None and self._is_clone_setting_up():
            groups = map(options_of, state["param_groups"])
            note = {
                "declared": [comparable({**each, "lr": options.base_rate(each)}) for each in groups]
            }
        if note is not None:
            self._declare_overwritten_groups(note)
        adapts = note is not None and self._adapts_to(note)
        if note is not None and adapts:
            _check_kind(note, optimizer)
            self._loaded_groups = note, state["param_groups"]
            state["param_groups"] = self._merge_groups(note, state["param_groups"])
        result = load(state)
        keeps_dtypes = (note or {}).get("dtypes", dtypes_of(optimizer)) == dtypes_of(optimizer)
        mend_moments(optimizer, state, keeps_dtypes)
        # Once it has stepped, this is a return to earlier weights, and the schedule goes on.
        if self._to_replay is not None and not self.schedule.has_stepped:
            self._replay(self._to_replay)
        elif not self.schedule.has_stepped:
            is_same = note is not None and not (adapts and self._differs_from(note))
            self.schedule.adopt(optimizer, note or {}, keeps_log=is_same)
        self._has_loaded = True
        return result

    def load_scheduler(self, scheduler: Any, saved: State, load: Callable[[State], Any]) -> Any:
        member, (state, note) = self.schedule.member(scheduler), _split(saved)
        if note is None and self._is_clone_setting_up():
            note = {
                "config": _UNKNOWN_CONFIG,
                "declared": [{"lr": each} for each in state.get("base_lrs", ())],
            }
        self._has_loaded = True
        if note is None or not self._adapts_to(note):
            member.number = (note or {}).get("number")
            self.schedule.adopt(self.optimizer, note or {}, keeps_log=True)
            return load(state)
        _check_kind(note, scheduler)
        if "log" not in note:
            note = {**self._guess_history(scheduler, state), **note}
        member.number, self.schedule.has_stepped = note.get("number"), False
        merged = merge(member.state, note.get("scheduler", comparable(member.state)), state)
        self._scale_last_rates(merged, state, note["declared"])
        is_same = not self._differs_from(note) and note.get("scheduler") == comparable(member.state)
        self.schedule.adopt(self.optimizer, note, keeps_log=is_same)
        if not is_same and member.is_replayable and self.schedule.can_replay(self.optimizer, note):
            rates, self._to_replay = options.rates_of(self.optimizer), note
            self._replay(note)
            if self._matches_saved_counters(scheduler, state, note):
                return None
            self.schedule.log = self._to_replay = None
            for group, rate in zip(self.optimizer.param_groups, rates):
                options.set_option(group, "lr", rate)
        return load(merged)

    def add_saved_groups(self, saved: State, parameters: list[list[Any]]) -> None:
        """Adds the groups that the trainable had added in training, with these parameters."""
        optimizer, note = self.optimizer, _split(saved)[1] or {}
        change, defaults = self._change_since(note), comparable(optimizer.defaults)
        has_new_rate = any(
            options.base_rate(now) != options.base_rate(then)
            for now, then in zip(self.declared, note["declared"])
        )
        for members, then in zip(parameters, note["declared"][len(optimizer.param_groups) :]):
            group: Group = {"params": members}
            for key, value in then.items():
                if value == note["defaults"].get(key, ...) and key in defaults:
                    continue
                if (new := change.new_value(key, value)) is None and key == "lr" and has_new_rate:
                    raise ValueError(
                        f"add_param_group gave a group the rate {value}, and tune cannot tell "
                        "whether that follows the rate that the new config changes. Take it from a "
                        "parameter of its own, or add the group before track()"
                    )
                group[key] = value if new is None else new[1]
            optimizer.add_param_group(group)
            self.restored_groups.append(list(map(id, members)))

    def _declare_overwritten_groups(self, note: Note) -> None:
        """A group that came without `add_param_group` keeps its share of the first one's rate."""
        for then in note["declared"][len(self.declared) : len(self.optimizer.param_groups)]:
            rate = options.scale_rate(
                self.declared[0], note["declared"][0], options.base_rate(then)
            )
            rates = dict.fromkeys(then.keys() & {"lr", "initial_lr"}, rate)
            self.declared.append({**then, **rates})

    def _is_in_use(self) -> bool:
        has_begun = self._is_tracked or self._has_loaded or self.schedule.has_stepped
        return has_begun or optim.current.has_reported

    def _is_clone_setting_up(self) -> bool:
        """Then a state that has lost its note, or never had one, is taken for the donor's."""
        return optim.current.is_clone and not optim.current.has_reported

    def _adapts_to(self, note: Note) -> bool:
        return self._is_tracked or note.get("config") != _config_note()["config"]

    def _differs_from(self, note: Note) -> bool:
        config = _config_note()["config"]
        has_other_config = config is not None and note.get("config", config) != config
        return bool(has_other_config or note["declared"] != list(map(comparable, self.declared)))

    def _change_since(self, note: Note) -> ConfigChange:
        return ConfigChange(note.get("numbers", {}), _config_note()["numbers"])

    def _merge_groups(self, note: Note, saved: list[Group]) -> list[Group]:
        live, change = self.optimizer.param_groups, self._change_since(note)
        if len(saved) != len(live):
            raise ValueError(
                f"it has {len(saved)} parameter groups in the checkpoint, but {len(live)} here. If "
                "the trainable calls add_param_group in training, track the model and the "
                "optimizer in one call, or add the group again before the load"
            )
        groups = []
        is_by_hand = change.pairs and note.get("log") and not StepLog(note["log"]).schedulers()
        for present, now, then, old in zip(live, self.declared, note["declared"], saved):
            # With `fused` and `capturable` as they are here, torch puts each step count where this
            # optimizer needs it.
            group = options.merge_group(now, then, old)
            if is_by_hand and old.get("lr") is not None:
                before, after = options.base_rate(then), float(old["lr"])
                if before != after:
                    group["lr"] = change.assigned_rate(before, after, group["lr"])
            for key, value in options_of(present).items():
                # The set-up has assigned it since the optimizer was made.
                if not self._has_loaded and comparable(value) != comparable(now.get(key, value)):
                    group[key] = group[key] if self.schedule.has_stepped else value
                if is_tensor(value) and key in group:
                    group[key] = value.new_tensor(comparable(group[key]))
            groups.append(group)
        return groups

    def _replay(self, note: Note) -> None:
        self.schedule.replay(self.optimizer, self.declared, note, self._change_since(note))

    def _matches_saved_counters(self, scheduler: Any, saved: State, note: Note) -> bool:
        """A scheduler of the user's own may have counters that `step` does not move."""
        if (
            type(scheduler).__module__.startswith("torch.")
            or note["lengths"] != self.schedule.lengths
        ):
            return True
        replayed = scheduler.state_dict()
        declared = note.get("scheduler", {})
        counters = (key for key, each in saved.items() if type(each) is int)
        return all(
            replayed.get(key) == saved[key] or declared.get(key) == saved[key] for key in counters
        )

    def _guess_history(self, scheduler: Any, state: State) -> Note:
        """For a state without one: a lone scheduler has taken plain steps, and that is all."""
        steps = state.get("last_epoch")
        inner = sum(len(getattr(each, "_schedulers", ())) for each in self.schedule.schedulers())
        is_alone = len(self.schedule.schedulers()) - inner == 1
        if not is_alone or type(steps) is not int or hasattr(scheduler, "patience"):
            return {}
        rates = options.rates_of(self.optimizer)
        log = [[[[0, [], {}]], steps], [[], 1]]
        return {"log": log, "number": 0, "rates": [rates, rates], "pace": [], "lengths": {}}

    def _scale_last_rates(self, merged: State, saved: State, then: list[Group]) -> None:
        """They are what get_last_lr() gives, so they follow the optimizer's."""
        if saved.get("_last_lr") and len(then) == len(saved["_last_lr"]) == len(self.declared):
            merged["_last_lr"] = list(
                map(options.scale_rate, self.declared, then, saved["_last_lr"])
            )
        for inner in zip(merged.get("_schedulers", ()), saved.get("_schedulers", ())):
            self._scale_last_rates(*inner, then)
