"""Find cases in the one-line form: alone on a line, or quoted in a command or a message."""

import re

from sweep.cases.readers.records import Found, Reader, Reading, attempt
from sweep.cases.text import parse_entry

_ALONE = re.compile(
    r"\s*+(?:(?:fwd|dgrad|wgrad)\s+\w+\s*="
    r"|(?:\w+\s+)?(?:\w+=\S+\s+)*(?:input|filter)\s*=\s*[\[(]?\d+\s*[x×,]\s*\d)",
    re.IGNORECASE,
)
_SHAPE = re.compile(r"(?:input|filter)\s*=", re.IGNORECASE)
_AMID = re.compile(r"""\b(?:fwd|dgrad|wgrad) input=\d[^\s"'`|]*(?: [a-z_]+=[^\s"'`|]+)*""")


def cases_in(line: str) -> list[str]:
    if "=" not in line or not _SHAPE.search(line) or line.lstrip().startswith(("#", "{", '"case_spec"')):
        return []
    if _ALONE.match(line):
        return [line.partition("#")[0]]
    return [text.rstrip(".,:;)") for text in _AMID.findall(line)]


def _read(text: str) -> Reading:
    return [parse_entry(text)]


class OneLineReader(Reader):
    def feed(self, number: int, line: str) -> Found | None:
        return [item for text in cases_in(line) for item in attempt(number, "case", _read, text)] or None
