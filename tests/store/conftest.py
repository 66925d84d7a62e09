import os
import subprocess
import sys
import threading
import urllib.request
import uuid
from pathlib import Path

import pytest

from sweep.store.store import Store


@pytest.fixture(scope="session")
def s3_endpoint():
    from moto.server import DomainDispatcherApplication, create_backend_app
    from werkzeug.serving import make_server

    app = DomainDispatcherApplication(create_backend_app)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    thread = threading.Thread(target=server.serve_forever, daemon=True)
    thread.start()
    yield f"127.0.0.1:{server.server_port}"
    server.shutdown()
    thread.join()


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    """An empty store on the S3 server. The settings keep every client away from real AWS and its metadata."""
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    settings = {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://{s3_endpoint}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    name = uuid.uuid4().hex
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.open(urllib.request.Request(f"http://{s3_endpoint}/{name}", method="PUT")).close()
    return Store(f"s3://{name}/nightly?region=us-east-1&scheme=http&endpoint_override={s3_endpoint}")


@pytest.fixture
def disk(tmp_path):
    return Store(str(tmp_path / "results"))


@pytest.fixture(params=["disk", "bucket"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def driver():
    """Starts a scene of `drivers.py` in a process of its own."""
    started = []

    def start(*arguments, prefix=()):
        command = [*prefix, sys.executable, "-m", "tests.store.drivers", *map(str, arguments)]
        root = Path(__file__).parents[2]
        started.append(subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
