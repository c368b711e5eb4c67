"""An agent on aiomqtt and msgpack alone: python plain_agent.py HOST PORT FLEET NAME"""

import asyncio
import math
import random
import struct
import sys

import aiomqtt
import msgpack


def sense(hypothesis):
    """The log-likelihood of this round's observation. Put your sensor and model here."""
    return math.log(0.6 if hypothesis == "normal" else 0.2)


async def main(host, port, fleet, name):
    root, up = f"fleetfuse/{fleet}", f"fleetfuse/{fleet}/up/{name}"
    epoch, next_life = None, random.getrandbits(32)
    async with aiomqtt.Client(host, int(port)) as client:
        await client.subscribe([(f"{root}/round", 0), (f"{root}/down/{name}", 0)])
        async for message in client.messages:
            kind, *fields = msgpack.unpackb(message.payload)
            if kind in ("start.1", "call.1") and fields[0] != epoch:
                await client.publish(up, msgpack.packb(["hello.1", next_life]))
            elif kind == "welcome.1" and fields[1] == next_life and fields[0] != epoch:
                epoch, life, protocol, hypotheses, forgetting = fields[:5]
                next_life, layout = random.getrandbits(32), f"<{len(hypotheses)}d"
                belief, believed_in, anchor = [0.0] * len(hypotheses), 0, 0
            elif kind == "call.1" and (number := fields[1]) > believed_in:
                if protocol != "symmetric":  # there, the server makes up for downlinks we ignore
                    belief, anchor = struct.unpack(layout, fields[2]), number - 1
                    believed_in = anchor
                fade, believed_in = (1 - forgetting) ** (number - believed_in), number
                belief = [fade * b + sense(h) for b, h in zip(belief, hypotheses, strict=True)]
                uplink = ["uplink.1", epoch, life, number, anchor, struct.pack(layout, *belief)]
                await client.publish(up, msgpack.packb(uplink))
            elif kind == "refusal.1" and fields[0] in (next_life, epoch and life):
                sys.exit(fields[1])
            elif kind == "end.1" and fields[0] == epoch:
                return


asyncio.run(main(*sys.argv[1:]))
