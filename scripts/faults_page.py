"""Write docs/faults.md from the catalogue and `faults.md.jinja`: python scripts/faults_page.py"""

from pathlib import Path

import jinja2

from sweep.analysis.versions import version_order
from sweep.catalogue.fault import KnownFault, Shows
from sweep.catalogue.reading import catalogue
from sweep.ops.one_line import parse_case
from sweep.rows.exposure import Exposure

TEMPLATE = Path(__file__).with_name("faults.md.jinja")
PAGE = Path(__file__).resolve().parents[1] / "docs/faults.md"


def section_of(fault: KnownFault) -> str:
    if parse_case(fault.case).operation.name == "attention":
        return "attention"
    if fault.shows is Shows.NEVER:
        return "graphs"
    return "default" if fault.exposure is Exposure.DEFAULT else "other"


def page() -> str:
    faults = catalogue()
    versions = {version for each in faults for version in (*each.seen_on, *each.absent_on)}
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    return environment.from_string(TEMPLATE.read_text(encoding="utf-8")).render(
        faults=faults, versions=sorted(versions, key=version_order), section_of=section_of
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
