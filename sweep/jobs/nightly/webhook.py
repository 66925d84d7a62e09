"""Post a night's summary to a URL. The URL is a secret, so no message may hold any part of it."""

import json
import queue
import re
import threading
import urllib.request
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import urlsplit

from sweep.errors import CannotRun, UserError
from sweep.version import __version__

VARIABLE = "SWEEP_WEBHOOK_URL"
TIME_LIMIT_S = 10.0


class Webhook:
    def __init__(self, url: str) -> None:
        if not is_web_url(url):
            raise UserError(f"{VARIABLE} must be an http:// or https:// URL with no spaces and no user name")
        self._url = url

    def post(self, summary: dict[str, Any], text: str) -> None:
        """Chat services show `text`. Slack would take `<!channel>` in it for a mention, even as code."""
        body = json.dumps({"text": re.sub(r"<(?=\S)", "< ", text)} | summary).encode()
        headers = {"Content-Type": "application/json", "User-Agent": f"cudnn-sweep/{__version__}"}
        request = urllib.request.Request(self._url, body, headers)
        # In a thread, since a socket's time limit starts anew with each byte, and a name's look-up has none.
        answers = queue.SimpleQueue[str | None]()
        threading.Thread(target=lambda: answers.put(_failure_of(request)), daemon=True).start()
        try:
            failure = answers.get(timeout=TIME_LIMIT_S)
        except queue.Empty:
            failure = f"no answer in {TIME_LIMIT_S:g} s"
        if failure:
            raise CannotRun(f"the webhook failed: {failure}")


def is_web_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        is_plain = bool(re.fullmatch(r"[!-~]+", text)) and parts.username is None and parts.port != 0
    except ValueError:
        return False
    return is_plain and parts.scheme in ("http", "https") and bool(parts.hostname)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would follow one with a GET that lacks the summary, and report success."""

    def redirect_request(self, *_: object) -> None:
        return None


def _failure_of(request: urllib.request.Request) -> str | None:
    try:
        urllib.request.build_opener(_NoRedirects).open(request, timeout=2 * TIME_LIMIT_S).close()
    except HTTPError as error:
        error.close()
        return f"the server answered with status {error.code}"
    except (OSError, HTTPException, ValueError) as error:
        # Only the kind of error, since its text may quote the URL.
        cause = error.reason if isinstance(error, URLError) else error
        return type(cause if isinstance(cause, Exception) else error).__name__
    return None
