"""The webhook, against a server on loopback."""

# ruff: noqa: F811

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from sweep.errors import CannotRun
from sweep.jobs.nightly import webhook
from tests.jobs.made_nights import nights, store_run  # noqa: F401
from tests.made_rows import made_row

SECRET = "s3cr3t"
BROKEN = [made_row(0, status="wrong", message="<!channel> look"), made_row(1), made_row(2)]


class Receiver(BaseHTTPRequestHandler):
    """The path's last word says how to answer."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.received.append((self.command, self.headers["Content-Type"], body))
        answer = self.path.rpartition("/")[2]
        if answer == "silence":
            self.server.over.wait(30)
        elif answer == "garbage":
            self.wfile.write(f"{self.path}\r\n".encode())
        else:
            self.send_response(int(answer), self.path)
            self.send_header("Location", f"/{SECRET}/200")
            self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def server(nights, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    store_run("approved", tag="baseline")
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.received, server.over = [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/{SECRET}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.over.set()
        server.shutdown()


def failing_night(nights, monkeypatch, capfd, url):
    """Gives standard error, once it has checked that the night is whole and the URL is nowhere."""
    monkeypatch.setenv(webhook.VARIABLE, url)
    assert nights.run(1, BROKEN) == nights.json(1)["exit_code"] == 1
    out, err = capfd.readouterr()
    assert SECRET not in out + err
    assert not [path for path in Path().rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]
    return err


def test_the_summary_is_posted_once_as_json_with_its_text(nights, server, monkeypatch, capfd):
    assert "webhook" not in failing_night(nights, monkeypatch, capfd, f"{server.url}/204\n")
    ((method, kind, body),) = server.received
    assert (method, kind) == ("POST", "application/json")
    assert json.loads(body) == nights.json(1) | {"text": nights.text(1).replace("<!channel", "< !channel")}
    assert "<!channel" in nights.text(1)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [("500", "status 500"), ("302", "status 302"), ("garbage", "BadStatusLine"), ("silence", "no answer in")],
)
def test_a_failure_is_told_without_the_url(server, monkeypatch, answer, cause):
    if answer == "silence":
        monkeypatch.setattr(webhook, "TIME_LIMIT_S", 0.2)
    with pytest.raises(CannotRun, match=cause) as failure:
        webhook.Webhook(f"{server.url}/{answer}").post({}, "")
    assert SECRET not in str(failure.value)
    assert [method for method, *_ in server.received if method != "POST"] == []


def test_a_failing_webhook_loses_nothing_and_changes_no_verdict(nights, server, monkeypatch, capfd):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/{SECRET}"
        assert "the webhook failed: ConnectionRefusedError" in failing_night(nights, monkeypatch, capfd, url)


def test_a_malformed_url_costs_only_the_message(nights, server, monkeypatch, capfd):
    err = failing_night(nights, monkeypatch, capfd, f"{server.url} /200")
    assert f"will not be posted: {webhook.VARIABLE} must be" in err and not server.received


@pytest.mark.parametrize("text", ["a/b", "file:///a", "http://", "http://u:p@a/", "http://a:b/", "http://[/"])
def test_only_a_plain_web_address_is_taken(text):
    assert not webhook.is_web_url(text)
