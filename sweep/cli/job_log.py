"""The output of a job that runs unattended. All of it is a log."""

from sweep.cli import printing


class JobLog:
    def say(self, line: str) -> None:
        printing.log(line)

    def note(self, line: str) -> None:
        printing.note(line)

    def warn(self, message: str) -> None:
        printing.note(f"warning: {message}")

    def relay(self, output: bytes, is_stderr: bool) -> None:
        printing.relay(output, is_stderr)
