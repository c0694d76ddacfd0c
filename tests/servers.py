"""Real stores on loopback, and a relay that makes the network fail on demand."""

import base64
import contextlib
import hmac
import os
import re
import shutil
import socket
import socketserver
import subprocess
import threading
import time
from pathlib import Path
from urllib.parse import urlencode

import pyarrow.fs as pafs
import pytest

S3_PORT = 8333
AZURE_PORT = 10000


def require_no_network():
    routes = Path("/proc/net/route")
    if not routes.exists() or routes.read_text().splitlines()[1:] or os.environ.get("RAY_USAGE_STATS_ENABLED") != "0":
        pytest.skip("needs a network namespace with only loopback; see .ci/run")


@contextlib.contextmanager
def _serving(program, options, environment, folder, port, url):
    """Run a server until its bucket, which `url` names, takes a file."""
    require_no_network()
    if not shutil.which(program):
        pytest.skip(f"needs `{program}` on PATH; see .ci/run")
    with (folder / "log").open("w") as log:
        server = subprocess.Popen([program, *options], env=os.environ | environment, stdout=log, stderr=log, cwd=folder)
    try:
        for _ in range(240):
            with contextlib.suppress(OSError):
                socket.create_connection(("127.0.0.1", port), 1).close()
                filesystem, bucket = pafs.FileSystem.from_uri(url)
                filesystem.create_dir(bucket)
                filesystem.open_output_stream(f"{bucket.rstrip('/')}/ready").close()
                break
            time.sleep(0.5)
        yield
    finally:
        server.kill()
        server.wait()


def s3_url(path, port=S3_PORT):
    return f"s3://tester:hunter2@bucket/{path}?endpoint_override=127.0.0.1:{port}&scheme=http&region=us-east-1"


def s3_server(folder):
    """SeaweedFS."""
    options = ["server", "-s3", "-ip=127.0.0.1", f"-dir={folder}", "-master.volumeSizeLimitMB=64", "-volume.max=50"]
    keys = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "hunter2"}
    url = s3_url("") + "&allow_bucket_creation=true"
    return _serving("weed", [*options, "-master.telemetry=false"], keys, folder, S3_PORT, url)


_AZURE_KEY = b"a key that only these tests know"


def download(url):
    """The files under a URL, by their paths."""
    filesystem, root = pafs.FileSystem.from_uri(url)
    found = [item.path for item in filesystem.get_file_info(pafs.FileSelector(root, recursive=True)) if item.is_file]
    return {path[len(root) + 1 :]: filesystem.open_input_stream(path).read() for path in found}


def azure_url(path):
    """With a shared access signature for the account."""
    grant = {"sp": "rwdlac", "ss": "b", "srt": "sco", "se": "2099-01-01T00:00:00Z", "sv": "2019-12-12"}
    signed = "tester\n{sp}\n{ss}\n{srt}\n\n{se}\n\n\n{sv}\n".format(**grant)
    grant["sig"] = base64.b64encode(hmac.digest(_AZURE_KEY, signed.encode(), "sha256")).decode()
    return f"abfs://tester@127.0.0.1:{AZURE_PORT}/bucket/{path}?enable_tls=false&{urlencode(grant)}"


def azure_server(folder):
    """Azurite."""
    options = ["--blobHost", "127.0.0.1", "--inMemoryPersistence", "--skipApiVersionCheck", "--disableTelemetry"]
    account = {"AZURITE_ACCOUNTS": f"tester:{base64.b64encode(_AZURE_KEY).decode()}"}
    return _serving("azurite-blob", [*options, "--silent"], account, folder, AZURE_PORT, azure_url(""))


class Relay(socketserver.ThreadingTCPServer):
    """Passes requests on to the S3 server and logs their first lines. `fails` picks those that get a 503 instead."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.requests = []
        self.fails = lambda request: False
        self.delay = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def url(self, path):
        return s3_url(path, self.server_address[1])


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", S3_PORT)) as upstream:
            for end in (upstream, self.request):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._answer, args=(upstream,), daemon=True).start()
            while data := self.request.recv(1 << 16):
                if first_line := re.match(rb"[A-Z]+ /\S*", data):
                    self.server.requests.append(request := first_line[0].decode())
                    time.sleep(self.server.delay)
                    if self.server.fails(request):
                        self.request.sendall(
                            b"HTTP/1.1 503 Slow Down\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
                        )
                        return
                upstream.sendall(data)

    def _answer(self, upstream):
        with contextlib.suppress(OSError):
            while data := upstream.recv(1 << 16):
                self.request.sendall(data)
