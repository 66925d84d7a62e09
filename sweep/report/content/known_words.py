"""What is said of a finding that the catalogue of known faults has."""

from sweep.catalogue.reading import catalogue
from sweep.wording import one_line


def known_text(fault_id: str | None, with_workaround: bool = True) -> str:
    """Empty for no id."""
    if not fault_id:
        return ""
    fault = next(each for each in catalogue() if each.id == fault_id)
    text = f"Known fault {fault.id}: {fault.title.rstrip('.')}."
    return one_line(f"{text} Workaround: {fault.workaround}" if with_workaround else text)
