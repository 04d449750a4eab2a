"""The manual's webhook handler, as it is written. Takes the database and the secret, and prints its port."""

import os
import socket
import sys
from pathlib import Path

import uvicorn

os.environ["DATABASE_URL"], os.environ["STRIPE_WEBHOOK_SECRET"] = sys.argv[1:]
page = (Path(__file__).parents[2] / "docs/webhooks.md").read_text()
names = {}
exec(page.split("```python\n")[1].split("```")[0], names)

listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(names["app"], log_level="error")).run([listener])
