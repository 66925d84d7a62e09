"""The settings of a resumed run: its own, but for those that say only where and for how long it runs."""

from dataclasses import replace
from itertools import zip_longest

from sweep.cluster.settings import Settings
from sweep.errors import UserError
from sweep.jobs.config_values import settings_of
from sweep.jobs.request import Request
from sweep.matrix.expansion import Expansion
from sweep.matrix.pace import Pace
from sweep.ops.one_line import spec_of_line
from sweep.store.case_list import load_cases
from sweep.store.manifest import RunInfo
from sweep.store.store import Store

FREE = frozenset({"workers", "lanes", "ray", "time_limit", "gpu_wait_s", "timeout_s", "results", "resume"})
CASES = frozenset({"matrix", "case", "cases", "free_dims"})


def resumed_settings(request: Request, store: Store, pace: Pace | None = None) -> Settings:
    assert request.settings.resume
    info = store.run(request.settings.resume)
    if not info.config:
        raise UserError(
            f"the run {info.run_id} cannot be resumed: its settings are gone. Its rows still read"
        )
    stored = info.config | {"run_id": info.run_id}

    def refuse(difference: str) -> UserError:
        return UserError(f"the run {info.run_id} has {difference}; resume={info.run_id} alone finishes it")

    own = settings_of(stored)
    for key in sorted(request.given - FREE - CASES):
        keys = ("errata_rules",) if key == "errata" else (key,)
        is_same = settings_of(stored | {each: request.config[each] for each in keys}) == own
        if not is_same and not (key == "cudnn" and _versions(info.labels) == request.settings.cudnn):
            then = "null" if stored.get(key) is None else stored[key]
            raise refuse(f"{key}={then}, not {request.config[key]}")
    if request.given & CASES and not _has_same_cases(
        replace(request, settings=own).expand(pace), store, info
    ):
        raise refuse(f"other cases (those of {info.matrix} as it was then)")
    given = {key: request.config[key] for key in FREE & request.given | {"results", "resume", "time_limit"}}
    settings = settings_of(stored | {"run_id": None} | given)
    # `latest` may have moved on since the run began.
    pairs = zip_longest(settings.cudnn, _versions(info.labels)[: len(settings.cudnn)])
    return replace(settings, cudnn=tuple(then if then and _moves(asked) else asked for asked, then in pairs))


def _has_same_cases(asked: Expansion, store: Store, info: RunInfo) -> bool:
    stored = load_cases(store.volume, info.run_id)
    if asked.importer.files_read and "uncovered" not in info.config:
        # The first release read less from the same files: no attention, names or counts.
        return set(map(spec_of_line, stored)) <= set(map(spec_of_line, asked.cases.lines()))
    return all(ours == theirs for ours, theirs in zip_longest(asked.cases.lines(), stored))


def _versions(labels: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(label.partition("#")[0] for label in labels)


def _moves(cudnn: str) -> bool:
    return cudnn == "latest" or (cudnn[0].isdigit() and cudnn.count(".") < 2)
