"""What a hunt says of how far it came."""

from collections.abc import Iterable
from dataclasses import dataclass

from sweep.report.commands import resume_command, verb_command
from sweep.report.terminal.summary import Tally
from sweep.store.manifest import FINISHED, RunInfo
from sweep.wording import count, duration


@dataclass(frozen=True)
class KernelCount:
    gpu_name: str
    version: str
    checked: int
    known_before: int
    known_now: int
    """From all the hunts of the store."""


def hunt_lines(
    run: RunInfo, tally: Tally, seconds: float, kernels: Iterable[KernelCount], results: str
) -> list[str]:
    state = "finished" if run.state == FINISHED else "is unfinished"
    work = f"{count(run.cases_done, 'case')}, {count(tally.checked, 'plan')} checked, {duration(seconds)}"
    lines = [f"Hunt {run.run_id} {state}: {work}."]
    for each in kernels:
        where = each.version if each.version == each.gpu_name else f"{each.version} on {each.gpu_name}"
        if not each.checked:
            lines.append(f"  {where}: its kernels have no names, so engines and knobs guided the hunt")
            continue
        line = f"  {where}: {count(each.checked, 'kernel')} checked"
        if each.known_before:
            new = each.known_now - each.known_before
            line += f". {new:,} are new to the store, which now knows {each.known_now:,}"
        lines.append(line)
    if run.state != FINISHED:
        lines.append(f"  To use the rest of its time: {resume_command(run.run_id, results, 'hunt')}")
    if tally.findings:
        command = verb_command("faults", run.run_id, results=results)
        lines.append(f"  {count(tally.findings, 'finding')}, which this groups: {command}")
    return lines
