"""An SMTP server on aiosmtpd that fails as told. Prints its port, then a JSON line per transaction.

Its argument is JSON: {"tls": "none" | "starttls" | "implicit", "cert": path, "key": path,
"login": [user, password], "script": [fault, ...]}. Each MAIL FROM takes the next fault, then "ok".
A fault is a name from FAULTS, or [step, reply] with a step from STEPS. Other members make it like
another server: "smtputf8": false, "bare": true for replies with no text, "greeting" and "ehlo" for
its replies to those, "without" for a list of AUTH mechanisms that it lacks, "xoauth2": true to take
the login's password as an access token, and "client_ca" for the file that signs its clients' certificates.

Like Google's relay, it turns away a client that has no full domain name. While a transaction hangs
before its dot, a line {"hanging": true} says so.
"""

import asyncio
import base64
import email
import email.policy
import itertools
import json
import logging
import os
import re
import socket
import ssl
import struct
import sys
import threading
import warnings
from email.header import decode_header, make_header
from email.utils import getaddresses

from aiosmtpd.smtp import MISSING, SMTP, AuthResult, LoginPassword, syntax

AT_RCPT = {"rcpt-450": "450 4.2.1 Mailbox busy", "rcpt-550": "550 5.7.1 Recipient refused"}
AT_DOT = {"data-451": "451 4.3.0 Try again later", "data-554": "554 5.6.0 Message refused"}
DROPS = {"drop-at-rcpt", "drop-at-data", "drop-in-body", "drop-after-dot"}
HANGS = {"hang-at-rcpt", "hang-in-body", "hang-after-dot"}
FAULTS = {"ok", *AT_RCPT, *AT_DOT, *DROPS, *HANGS}
STEPS = {"mail", "rcpt", "data", "body", "dot"}

options = json.loads(sys.argv[1])
tls, login, script = options.get("tls", "none"), options.get("login"), options.get("script", [])
assert tls in ("none", "starttls", "implicit"), f"no such kind of TLS: {tls}"
script = [it if isinstance(it, str) else tuple(it) for it in script]
assert all(it in FAULTS or it[0] in STEPS for it in script), f"no such fault: {script}"
faults = itertools.chain(script, itertools.repeat("ok"))
queue_numbers = itertools.count(1)
hanging = []


def mailboxes(head, name):
    """The modern policy puts a space between two encoded words of a name, against RFC 2047."""
    headers = email.message_from_string(head, policy=email.policy.compat32).get_all(name, [])
    found = getaddresses([header.replace("\r\n", "") for header in headers])
    return [[str(make_header(decode_header(shown))), address] for shown, address in found]


def leaves(part):
    if part.get_content_maintype() == "multipart":
        return [leaf for child in part.iter_parts() for leaf in leaves(child)]
    return [part]


def attachment(part):
    content = part.get_payload(0).as_bytes() if part.is_multipart() else part.get_payload(decode=True)
    encoded = base64.b64encode(content).decode()
    return {"name": part.get_filename(), "type": part.get_content_type(), "base64": encoded}


def decode(content):
    mail = email.message_from_bytes(content, policy=email.policy.default)
    head = re.split(rb"(?<=\r\n)\r\n", content, maxsplit=1)[0].decode(errors="replace")
    text, html = mail.get_body(["plain"]), mail.get_body(["html"])
    return {
        "header_names": mail.keys(),
        "message_id": mail["Message-ID"],
        "subject": mail["Subject"],
        "from": next(iter(mailboxes(head, "From")), None),
        "to": mailboxes(head, "To"),
        "text": None if text is None else text.get_content(),
        "html": None if html is None else html.get_content(),
        "attachments": [attachment(it) for it in leaves(mail) if it is not text and it is not html],
        "raw_headers": head,
    }


def authenticate(_server, _session, _envelope, _mechanism, given):
    right = [given.login, given.password] == [it.encode() for it in login]
    return AuthResult(success=right, handled=False, auth_data=given)


async def hang():
    hanging.append(asyncio.Event())
    await hanging[-1].wait()


class Handler:
    async def handle_EHLO(self, server, session, envelope, hostname, replies):
        if "ehlo" in options:
            return [options["ehlo"]]
        if not re.fullmatch(r"([a-z0-9-]+\.)+[a-z]+", hostname):
            return ["421 4.7.0 Try again later, closing connection. (EHLO)"]
        session.host_name = hostname
        return [reply for reply in replies if login or not reply.startswith("250-AUTH")]

    async def auth_XOAUTH2(self, server, arguments):
        """Like Gmail, it gives the reason for a refusal as a challenge, and waits for an empty line."""
        given = base64.b64decode(arguments[1]) if len(arguments) > 1 else await server.challenge_auth("")
        user, token = login
        if given == f"user={user}\x01auth=Bearer {token}\x01\x01".encode():
            return AuthResult(success=True, auth_data=LoginPassword(user.encode(), token.encode()))
        assert await server.challenge_auth('{"status":"401","schemes":"bearer"}') == b""
        return AuthResult(success=False, handled=False)

    async def handle_MAIL(self, server, session, envelope, address, parameters):
        server.report()
        server.fault = next(faults)
        server.unreported = {
            "fault": server.fault,
            "delivered": False,
            "tls": tls == "implicit" or session.ssl is not None,
            "user": session.auth_data.login.decode() if session.authenticated else None,
            "hello": session.host_name,
            "mail_from": address,
            "recipients": envelope.rcpt_tos,
        }
        return server.scripted("mail") or MISSING

    async def handle_RCPT(self, server, session, envelope, address, parameters):
        if server.fault in AT_RCPT:
            server.report()
        if address.rpartition("@")[0] == "nobody":
            # The client may go on with its other recipients, so the report waits for the end.
            return "550 5.1.1 No such user"
        if server.fault == "drop-at-rcpt":
            server.drop()
        if server.fault == "hang-at-rcpt":
            print(json.dumps({"hanging": True}), flush=True)
            await hang()
        return server.scripted("rcpt") or AT_RCPT.get(server.fault, MISSING)

    async def handle_DATA(self, server, session, envelope):
        if reply := server.scripted("dot"):
            return reply
        server.report(delivered=server.fault not in AT_DOT, **decode(envelope.content))
        if server.fault in AT_DOT:
            return AT_DOT[server.fault]
        number = next(queue_numbers)
        if server.fault == "drop-after-dot":
            server.drop()
        if server.fault == "hang-after-dot":
            await hang()
        return f"250 2.0.0 Ok: queued as Q{number}"

    async def handle_RSET(self, server, session, envelope):
        server.report()
        return MISSING

    handle_QUIT = handle_RSET


class Connection(SMTP):
    fault = None
    unreported = None

    def report(self, **outcome):
        """Prints the transaction's line, unless that has been done."""
        if self.unreported:
            print(json.dumps(self.unreported | outcome), flush=True)
            self.unreported = None

    def scripted(self, step):
        """The reply that the script has for this step, if any. It ends the transaction."""
        if isinstance(self.fault, tuple) and self.fault[0] == step:
            self.report()
            return self.fault[1]
        return None

    async def push(self, status):
        if isinstance(status, str):
            if status.startswith("220 localhost"):
                status = options.get("greeting", status)
            if options.get("bare") and status[3:4] == " ":
                status = status[:3]
        await super().push(status)
        if self.fault == "hang-in-body" and status[:3] == "354":
            await self._reader.readline()
            print(json.dumps({"hanging": True}), flush=True)
            await hang()

    def drop(self, reset=False):
        self.report()
        if reset:
            no_linger = struct.pack("ii", 1, 0)
            self.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)
            self.transport.abort()
        else:
            self.transport.close()
        # Any other exception would make aiosmtpd reply.
        raise asyncio.CancelledError

    @syntax("DATA")
    async def smtp_DATA(self, argument):
        if self.envelope.rcpt_tos and self.fault == "drop-at-data":
            self.drop()
        if self.envelope.rcpt_tos and self.fault == "drop-in-body":
            await self.push("354 End data with <CR><LF>.<CR><LF>")
            for _ in range(2):
                await self._reader.readline()
            self.drop(reset=True)
        if reply := self.scripted("data"):
            return await self.push(reply)
        if reply := self.scripted("body"):
            await self.push("354 End data with <CR><LF>.<CR><LF>")
            await self._reader.readline()
            await self.push(reply)
            self.drop()
        await super().smtp_DATA(argument)

    def connection_lost(self, error):
        self.report()
        super().connection_lost(error)


def release():
    while hanging:
        hanging.pop().set()


def watch_stdin(loop):
    """A line releases every mail that hangs at that moment."""
    while read := os.read(0, 4096):
        if b"\n" in read:
            loop.call_soon_threadsafe(release)


async def serve():
    loop = asyncio.get_running_loop()
    context = None
    if tls != "none":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(options["cert"], options["key"])
        if "client_ca" in options:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(options["client_ca"])

    def connection():
        return Connection(
            Handler(),
            hostname="localhost",
            enable_SMTPUTF8=options.get("smtputf8", True),
            timeout=3600,
            tls_context=context if tls == "starttls" else None,
            require_starttls=tls == "starttls",
            authenticator=authenticate if login else None,
            auth_exclude_mechanism=options.get("without", []) + ([] if options.get("xoauth2") else ["XOAUTH2"]),
            auth_required=bool(login),
            # aiosmtpd does not count implicit TLS as TLS.
            auth_require_tls=tls == "starttls",
            loop=loop,
        )

    listener = socket.create_server(("127.0.0.1", 0))
    # Linux would let the buffer grow until it held a whole mail, which then could not hang in its body.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 * 1024)
    server = await loop.create_server(connection, sock=listener, ssl=context if tls == "implicit" else None)
    print(listener.getsockname()[1], flush=True)
    threading.Thread(target=watch_stdin, args=[loop], daemon=True).start()
    await server.serve_forever()


warnings.filterwarnings("ignore", "Requiring AUTH while not requiring TLS")
logging.basicConfig(level=logging.ERROR)
asyncio.run(serve())
