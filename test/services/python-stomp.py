"""Talks to a broker through stomp.py and prints what came back, as JSON. Arguments: PORT VERSION."""

import json
import queue
import sys

import stomp

port, version = int(sys.argv[1]), sys.argv[2]
inbox, errors = queue.Queue(), []


class Listener(stomp.ConnectionListener):
    def on_message(self, frame):
        inbox.put(frame)

    def on_error(self, frame):
        errors.append(frame.headers["message"])


def connect():
    kind = {"1.0": stomp.Connection10, "1.1": stomp.Connection11, "1.2": stomp.Connection12}[version]
    options = {} if version == "1.0" else {"heartbeats": (5000, 5000)}
    connection = kind([("127.0.0.1", port)], auto_decode=False, **options)
    connection.set_listener("", Listener())
    connection.connect(wait=True)
    connection.subscribe("/queue/python", id="1", ack="client", headers={"selector": "qty > 1"})
    return connection


def acknowledge(connection, frame):
    if version == "1.1":
        connection.ack(frame.headers["message-id"], "1")
    else:
        connection.ack(frame.headers["ack" if version == "1.2" else "message-id"])


def leave(connection):
    """Waits for the receipt, and then for the socket to close."""
    gone = stomp.WaitingListener("bye")
    connection.set_listener("gone", gone)
    connection.disconnect(receipt="bye")
    gone.wait_on_disconnected()


first = connect()
first.send("/queue/python", "unmatched", qty=1)
first.send("/queue/python", "żółć", qty=2, note="a:b")
for body, finish in [(b"aborted", first.abort), (b"\x00\xff\x00", first.commit)]:
    transaction = first.begin()
    first.send("/queue/python", body, qty=3, transaction=transaction)
    finish(transaction)
frames = [inbox.get(timeout=20), inbox.get(timeout=20)]
acknowledge(first, frames[0])
leave(first)

second = connect()
frames.append(inbox.get(timeout=20))
acknowledge(second, frames[2])
leave(second)

print(json.dumps({"errors": errors, "messages": [{"hex": f.body.hex(), **f.headers} for f in frames]}))
