"""A copy of `examples/django`, in real processes, with a browser's cookies and a mail server."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from email import message_from_bytes
from http.cookies import SimpleCookie
from urllib.parse import urlencode

from aiosmtpd.controller import Controller

from processes import free_port, listening, request
from servers import ROOT

EXAMPLE = ROOT / "examples/django"
PASSWORD = "a password for the tests"


class Shop:
    def __init__(self, database, folder):
        self.database = database
        self.folder = shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns(".*", "__pycache__"))
        self.variables = os.environ | {"DATABASE_URL": database.url, "SECRET_KEY": "a key for the tests"}
        self.append("shop/settings.py", 'PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]')

    def append(self, file, text):
        with (self.folder / file).open("a") as opened:
            print(text, file=opened)

    def replace(self, file, old, new):
        text = (self.folder / file).read_text()
        assert text.count(old) == 1
        (self.folder / file).write_text(text.replace(old, new))

    def python(self, *arguments, answer=""):
        """Runs Python in the shop's folder, and gives all that it printed."""
        options = {"cwd": self.folder, "env": self.variables, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        ended = subprocess.run([sys.executable, *arguments], input=answer, text=True, check=False, **options)
        assert ended.returncode == 0, ended.stdout
        return ended.stdout

    def set_up(self):
        users = [(name, f"{name}@example.com", PASSWORD) for name in ("buyer", "other")]
        code = (
            "from django.core.management import call_command; from django.contrib.auth.models import User;"
            f"call_command('migrate'); [User.objects.create_user(*user) for user in {users}]"
        )
        self.python("manage.py", "shell", "--command", code)

    def serve(self):
        port = free_port()
        options = [f"--bind=127.0.0.1:{port}", "--workers=2", "--threads=50", "--preload", "--log-level=warning"]
        command = [sys.executable, "-m", "gunicorn", *options, "shop.wsgi"]
        return listening(port, command, cwd=self.folder, env=self.variables)


class Browser:
    def __init__(self, port, user):
        self.port, self.cookies = port, SimpleCookie()
        assert self.post("/login", self.form("/login")[1] | {"username": user, "password": PASSWORD}).status == 302

    def send(self, method, path, body=None, headers=None):
        cookies = "; ".join(f"{name}={cookie.value}" for name, cookie in list(self.cookies.items()))
        response = request(self.port, method, path, body, {"Cookie": cookies} | (headers or {}))
        for cookie in response.headers.get_all("Set-Cookie", []):
            self.cookies.load(cookie)
        return response

    def form(self, path="/"):
        """Loads a page, and gives its form's action and hidden fields."""
        page = self.send("GET", path).body.decode()
        action = re.search('action="(.*?)"', page)
        return action[1] if action else path, dict(re.findall('type="hidden" name="(.*?)" value="(.*?)"', page))

    def post(self, path, fields, headers=None):
        headers = {"Content-Type": "application/x-www-form-urlencoded"} | (headers or {})
        return self.send("POST", path, urlencode(fields), headers)


@contextmanager
def mail_server():
    """Gives its port, and the list of the mails that it has taken."""
    mails = []

    class Handler:
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            mails.append((envelope.rcpt_tos, message_from_bytes(envelope.content)["Subject"]))
            return "250 OK"

    server = Controller(Handler(), hostname="127.0.0.1", port=free_port(), server_hostname="mail.example")
    server.start()
    try:
        yield server.port, mails
    finally:
        server.stop()
