"""A worker written from docs/protocol.md alone. Its config says how to break the protocol."""

import json
import os
import socket
import time

channel = socket.socket(fileno=int(os.environ["TUNE_FD"]))
orders = channel.makefile("rb")


def send(message):
    channel.sendall(json.dumps(message).encode() + b"\n")


def break_protocol(how, report):
    if how == "nonsense":
        channel.sendall(b"\xff\xfe what?\n")
    elif how == "unknown_type":
        send({**report, "type": "gossip"})
    elif how == "deep":
        channel.sendall(b"[" * 500_000 + b"\n")
    elif how == "endless_line":
        while True:
            channel.sendall(b"x" * 65536)
    elif how == "flood":
        while True:
            send(report)
    elif how == "flood_late":
        while True:
            send({**report, "attempt": 99})
    elif how == "out_of_turn":
        send({**report, "type": "saved"})
    elif how == "lie":
        send({**report, "type": "tracking"})
        send(report)
        orders.readline()
        send({**report, "type": "saved"})
    elif how == "close":
        os.close(channel.fileno())
    time.sleep(600)


def run_trial(start):
    about = {"trial": start["trial"], "attempt": start["attempt"]}
    report = {**about, "type": "report", "metrics": {"score": 1}}
    how = start["config"]["how"]
    if how == "late":
        send({**report, "attempt": start["attempt"] + 1, "metrics": {"score": 666}})
        send({**about, "trial": start["trial"] + 1, "type": "finished", "error": "late"})
    elif start["attempt"] == 0 and start["trial"] == 0:
        break_protocol(how, report)
    send(report)
    while json.loads(orders.readline())["type"] == "proceed":
        send(report)
    send({**about, "type": "finished"})


send({"type": "hello", "protocol": 1, "trainables": ["rogue"]})
for line in orders:
    run_trial(json.loads(line))
