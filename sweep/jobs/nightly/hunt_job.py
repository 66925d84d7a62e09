"""A night's hunt. It is compared with nothing: what fails the job is a fault that is new."""

import pyarrow as pa

from sweep.analysis.arrays import count_values
from sweep.analysis.compare.criteria import FAIL_ON
from sweep.analysis.faults.run_faults import RunFault
from sweep.analysis.harm import EXPOSURE_CODE, harm
from sweep.errors import Exit
from sweep.jobs.faults import find_faults
from sweep.jobs.hunt.job import investigation_s
from sweep.jobs.nightly.suite_job import SuiteJob
from sweep.report.commands import repro_command
from sweep.report.faults.words import confirmation_text, headline, title
from sweep.report.nights.summary import FindingGroup, Findings, SuiteOutcome, worst
from sweep.store.manifest import FINISHED, RunInfo
from sweep.store.store import Store
from sweep.wording import one_line

FAULTS = "faults"


class HuntJob(SuiteJob):
    def _base(self) -> None:
        return None

    def _judged(self, store: Store, run: RunInfo, codes: list[Exit], has_findings: bool) -> SuiteOutcome:
        limit_s = investigation_s(self.request.settings.time_limit_s or 0)
        work = "--investigate", f"--folder={self.folder / FAULTS}", f"--time-limit={limit_s}"
        steps = [self._call("faults", run.run_id, *work)]
        code, answer = self._report(run.run_id, self.judging.fail_on_flag)
        codes += [each for each in (*steps, code) if each != Exit.FINDINGS]  # Known faults are findings too.
        found = find_faults(store, run.run_id)
        groups = [self._group(each) for each in found.new]
        earlier = [self._group(each) for each in found.faults if each.investigated_in]
        least = EXPOSURE_CODE[FAIL_ON[self.judging.criteria.fail_on]]
        failing = sum(EXPOSURE_CODE.get(group.exposure, 0) <= least for group in groups)
        statuses = count_values(store.read([run.run_id], ["status"])["status"])
        rows = sum(len(each.fault.findings) for each in found.faults)
        findings = Findings(
            dict(statuses), failing_rows=rows, worst=groups, still_there=earlier, new_faults=failing
        )
        below = "new faults in plans that are below `--fail-on`" * (len(groups) > failing)
        if answer:
            answer |= {"headline": headline(found).rstrip("."), "caveats": below}
        remarks = ["a hunt, judged by its new faults", *[f"their drafts are in {FAULTS}/"] * bool(groups)]
        return SuiteOutcome(
            worst([*codes, Exit.FINDINGS if failing else Exit.OK]),
            remarks + self._set_aside(store),
            run.state == FINISHED and not self.steps.is_stopped,
            answer,
            store.check_whole(run),
            run.run_id,
            findings=findings,
        )

    def _group(self, found: RunFault) -> FindingGroup:
        fault, evidence, row = found.fault, found.evidence, found.fault.findings[0]
        exposure = (evidence or fault).known_exposure or "unknown"
        confirmed = f"; confirmed: {confirmation_text(evidence)}" if evidence else ""
        where = row["cudnn_label"], row["case_id"], row["plan"]
        return FindingGroup(
            outcome="new fault" if found.is_new else "fault",
            title=f"{found.name}, {title(fault)}",
            exposure=exposure,
            rows=len(fault.findings),
            cases=len(fault.signature.case_ids),
            names="",
            traits=fault.signature.condition,
            case_spec=evidence.line if evidence else row["case_spec"],
            detail=one_line((evidence.message if evidence else row["message"] or "") + confirmed, 400),
            command=repro_command(self.run_id, *where, api=row["api"], results=self._results),
            since=found.investigated_in or self.folder.name,
            rank=int(harm(pa.chunked_array([[row["status"]]]), pa.chunked_array([[exposure]]))[0]),
        )
