"""Real processes on loopback, and requests to them."""

import os
import socket
import subprocess
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage

from servers import PATIENCE, SEMEL, wait_until

ADMIN_TOKEN = "a-token-for-the-tests"
AS_ADMIN = {"Authorization": f"Bearer {ADMIN_TOKEN}"}


@dataclass
class Response:
    status: int
    headers: HTTPMessage
    body: bytes


def request(port, method, path, body=None, headers=None):
    with closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def listening(port, command, **options):
    def is_up():
        assert process.poll() is None, f"{command} has ended"
        return is_listening(port)

    with subprocess.Popen(command, **options) as process:
        try:
            wait_until(is_up)
            yield port
        finally:
            process.terminate()


def semel_node(database, folder, settings):
    """Runs `semel serve` on the database, and gives its admin port."""
    port = free_port()
    (folder / "semel.toml").write_text(f'admin = "127.0.0.1:{port}"\n{settings}\n')
    variables = os.environ | {"SEMEL_STORE": database.url, "SEMEL_ADMIN_TOKEN": ADMIN_TOKEN}
    return listening(port, [SEMEL, "serve", "--config", "semel.toml"], cwd=folder, env=variables)
