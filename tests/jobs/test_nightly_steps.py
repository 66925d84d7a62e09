from types import SimpleNamespace

from sweep.errors import Exit
from sweep.jobs.nightly.steps import Steps


def test_a_step_finds_the_modules_that_the_job_finds(tmp_path, monkeypatch):
    """A checkout that is not installed is found only through the job's own `sys.path`."""
    (tmp_path / "sitecustomize.py").write_text("print('found it', flush=True)")
    monkeypatch.syspath_prepend(tmp_path)
    output = bytearray()
    steps = Steps(SimpleNamespace(relay=lambda printed, is_stderr: output.extend(printed)))
    assert (steps.call("--help"), b"found it" in output) == (Exit.OK, True)
