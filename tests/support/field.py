"""The real-time agent and server, joined in memory by a network that may misbehave."""

import heapq
import itertools
import math
import random
from collections import defaultdict
from functools import cache

import numpy as np
from msgspec.structs import replace
from paho.mqtt.client import topic_matches_sub

from edge_agent import Feed, RealTimeAgent
from fusion_core.runlog import Standing
from fusion_server import Fusion, RealTimeServer
from tests.support.memory import TOPICS

_matches = cache(topic_matches_sub)


class Dice(Feed):
    """Fresh evidence at every look. `seen` keeps it, by life and round."""

    def __init__(self, seed, seen, participation=1.0):
        self._random, self._seen, self._participation = random.Random(seed), seen, participation

    def join(self, welcome):
        self._life, self._size = welcome.life, len(welcome.hypotheses)

    def observe(self, number):
        evidence = np.array([self._random.gauss() for _ in range(self._size)])
        self._seen[self._life].append((number, evidence))
        return evidence

    def speaks(self, number):
        return self._random.random() < self._participation


class Field:
    """`fate` gives the delay of each copy of a message that arrives: none, one or several."""

    def __init__(self, scenario, *, period=1.0, fate=lambda _node, _message: [0.01]):
        self.scenario, self.period, self.fate = replace(scenario, rounds=10**9), period, fate
        self.now, self.server = 0.0, None
        self.records, self.wire, self.seen = [], [], defaultdict(list)
        self.keep = self.records.append
        self.nodes, self._listeners = [], {}
        self._events, self._order, self._timers = [], itertools.count(), {}

    def start(self, node):
        self.nodes.append(node)
        self._listeners.clear()
        node.connect(self.now)
        self._after(node, node.tick(self.now))
        return node

    def kill(self, node):
        self.nodes.remove(node)
        self._listeners.clear()

    def start_server(self, start=None, **options):
        """Unless told where to start, it goes on from the records."""
        if start is None:
            start = Standing.opening(self.scenario)
            for record in self.records:
                start.advance(record)
        clock = options.pop("clock", lambda: 1.7e9 + self.now)
        fusion = Fusion(self.scenario, start=start, clock=clock)
        options = {"period": self.period, "last_round": math.inf, "patience": 2.0} | options
        server = RealTimeServer(fusion, TOPICS, lambda record: self.keep(record), **options)
        self.server = self.start(server)
        return server

    def start_agent(self, name, feed=None, **dice):
        feed = feed or Dice(f"{name}/{self.now}", self.seen, **dice)
        return self.start(RealTimeAgent(name, TOPICS, feed))

    def send(self, message):
        self.wire.append(message)
        if message.topic not in self._listeners:
            self._listeners[message.topic] = [
                node
                for node in self.nodes
                if any(_matches(each, message.topic) for each in node.subscriptions)
            ]
        for node in self._listeners[message.topic]:
            for delay in self.fate(node, message):
                heapq.heappush(self._events, (self.now + delay, next(self._order), node, message))

    def run(self, seconds):
        end = self.now + seconds
        while self._events and self._events[0][0] <= end:
            self.now, _, node, message = heapq.heappop(self._events)
            if node in self.nodes and not node.finished:
                sent = [] if message is None else node.receive(*message, self.now)
                if self.now >= node.wake_at and not node.finished:
                    sent += node.tick(self.now)
                self._after(node, sent)
        self.now = end

    def speakers(self):
        return [np.frombuffer(record.speakers, "<u2").tolist() for record in self.records]

    def _after(self, node, sent):
        for message in sent:
            self.send(message)
        if node.wake_at < math.inf and self._timers.get(node) != node.wake_at:
            self._timers[node] = node.wake_at
            due = max(node.wake_at, self.now)
            heapq.heappush(self._events, (due, next(self._order), node, None))
