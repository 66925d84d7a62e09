import pytest

from tests.report.upgrade import HOSTILE, report_of, upgrade_rows


@pytest.fixture(scope="session")
def upgrade(tmp_path_factory):
    return report_of(tmp_path_factory.mktemp("upgrade"), upgrade_rows())


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    """Markup in everything that a user or a library can word."""
    rows = [row | {"gpu_name": HOSTILE, "driver_version": HOSTILE} for row in upgrade_rows(message=HOSTILE)]
    rows[0]["driver_version"] = "<b>other</b>"
    return report_of(tmp_path_factory.mktemp("hostile") / "a b'<i>`|$(c)", rows)
