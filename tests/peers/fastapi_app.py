"""An ordinary FastAPI app that knows nothing of Semel. Every POST makes a customer."""

import socket
from typing import Annotated

import uvicorn
from fastapi import FastAPI, Form

customers = []
app = FastAPI()


@app.post("/v1/customers")
async def create(name: Annotated[str, Form()]):
    customers.append({"id": f"cus_{len(customers) + 1}", "object": "customer", "name": name})
    return customers[-1]


@app.get("/v1/customers")
async def index():
    return customers


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run(sockets=[listener])
