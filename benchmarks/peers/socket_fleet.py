"""The floor: synchronous rounds through the broker, on blocking sockets with pre-encoded bytes.

Run: python socket_fleet.py PORT ROUNDS AGENTS. It prints rounds a second.
"""

import socket
import sys
import time
from multiprocessing import get_context


def packet(kind, *parts):
    body = b"".join(parts)
    return bytes([kind, len(body)]) + body  # all are shorter than 128 bytes


def text(words):
    return len(words).to_bytes(2) + words


CALL = packet(0x30, text(b"raw/round"), bytes(30))
UPLINK = packet(0x30, text(b"raw/up"), bytes(45))


def connect(port, topic):
    link = socket.create_connection(("127.0.0.1", port))
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    link.sendall(packet(0x10, text(b"MQTT"), b"\x04\x02\x00\x00", text(b"")))
    link.sendall(packet(0x82, b"\x00\x01", text(topic), b"\x00"))
    link.recv(4 + 5, socket.MSG_WAITALL)  # CONNACK and SUBACK
    return link


def agent(port, rounds):
    link = connect(port, b"raw/round")
    link.sendall(UPLINK)
    for _ in range(rounds):
        link.recv(len(CALL), socket.MSG_WAITALL)
        link.sendall(UPLINK)
    link.recv(len(CALL), socket.MSG_WAITALL)


def main(port, rounds, agents):
    link = connect(port, b"raw/up")
    children = [
        get_context("spawn").Process(target=agent, args=(port, rounds)) for _ in range(agents)
    ]
    for child in children:
        child.start()
    link.recv(agents * len(UPLINK), socket.MSG_WAITALL)
    start = time.perf_counter()
    for _ in range(rounds):
        link.sendall(CALL)
        link.recv(agents * len(UPLINK), socket.MSG_WAITALL)
    print(rounds / (time.perf_counter() - start))
    link.sendall(CALL)
    for child in children:
        child.join()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
