"""Seeded schedules of loss, repeats, reordering, delay, and restarts of agents and the server."""

import random
from collections import Counter
from contextlib import ExitStack

import msgpack
import numpy as np
import pytest
from scipy.special import logsumexp

import fleetfuse
from fusion_core.runlog import LogWriter, Provenance, RunLog
from fusion_server.recovery import taken_over
from impact_analysis.analysis.steps import steps
from tests.support import memory
from tests.support.field import Field
from tests.support.fleets import trio

NAMES = "abc"


def suffer(seed, folder=None, seconds=24):
    """With a folder, the server writes a real log, and each restart recovers from it."""
    chance = random.Random(seed)
    loss, repeats = chance.choice([0, 0.1, 0.3]), chance.choice([0, 0.3])
    longest = chance.choice([0.1, 0.6, 3.0])

    def fate(_node, _message):
        copies = (chance.random() >= loss) + (chance.random() < repeats)
        return [longest * chance.random() ** 3 for _ in range(copies)]

    protocol = chance.choice(["synchronous", "asymmetric", "symmetric", "symmetric"])
    scenario = trio(protocol=protocol, forgetting=chance.choice([0, 0.05, 0.5]))
    field = Field(scenario, fate=fate)
    scenario = field.scenario
    with ExitStack() as open_log:

        def start_server():
            if folder is None:
                return field.start_server()
            open_log.close()
            start, segment = open_log.enter_context(taken_over(folder, scenario))
            provenance = Provenance("emulated", period=1.0)
            log = LogWriter(folder, scenario, provenance, start, first_segment=segment)
            open_log.enter_context(log)
            field.keep = lambda record: (log.append(record), field.records.append(record))
            return field.start_server(start)

        starters = {None: start_server} | {
            name: lambda name=name: field.start_agent(name, participation=chance.choice([0.4, 1]))
            for name in NAMES
        }
        alive = {name: start() for name, start in starters.items()}
        while field.now < seconds:
            field.run(chance.expovariate(1 / 4))
            victim = chance.choice(list(alive))
            field.kill(alive[victim])
            field.run(chance.choice([0, 0.2, 2.5]))
            alive[victim] = starters[victim]()
        field.run(6)
    return field


def centred(values):
    return values - values.mean()


def audit(field):
    """Hold each record against what the agents really saw. It counts the kinds of uplink met."""
    scenario, beta = field.scenario, 1 - field.scenario.forgetting
    lives = {}
    for topic, payload in field.wire:
        if "/up/" in topic and (message := msgpack.unpackb(payload))[0] == "uplink.1":
            lives.setdefault((topic[-1], message[3]), set()).add(message[2])
    fused, counted, kinds = [np.zeros(3)], Counter(), Counter()
    for record, speakers in zip(field.records, field.speakers(), strict=True):
        number, beliefs = record.number, np.frombuffer(record.beliefs).reshape(-1, 3)
        assert number == len(fused)
        pooled = beta * fused[-1]
        for k, anchor, belief in zip(
            speakers, np.frombuffer(record.anchors, "<u4"), beliefs, strict=True
        ):
            pooled = pooled + scenario.weights[k] * (belief - beta * fused[-1])
            logged = centred(belief - beta ** (number - int(anchor)) * fused[anchor])
            # Of the lives that answered this round, one saw exactly this and no more.
            matching = []
            for life in lives[NAMES[k], number]:
                since = counted[life] if scenario.protocol == "symmetric" else number - 1
                new = [beta ** (number - n) * e for n, e in field.seen[life] if since < n <= number]
                if np.abs(centred(sum(new)) - logged).max() < 1e-9:
                    matching.append(life)
            [life] = matching
            counted[life] = number
        fused.append(np.frombuffer(record.fused))
        assert np.abs(fused[-1] - (pooled - np.logaddexp.reduce(pooled))).max() < 1e-9
        kinds.update(record.dropped, fused=len(speakers), repaired=len(record.received))
    assert np.isfinite(fused).all()
    return kinds


def test_in_a_thousand_schedules_evidence_counts_exactly_once_and_the_log_replays():
    kinds = sum((audit(suffer(seed)) for seed in range(1000)), Counter())
    assert kinds.keys() == {"fused", "repaired", "late", "duplicate", "other_epoch"}
    assert min(kinds.values()) > 100  # each kind of fault was really met


@pytest.mark.parametrize("seed", range(12))
def test_a_log_of_many_restarts_is_analysed_and_replayed_whole_or_archived(seed, tmp_path):
    field = suffer(seed, tmp_path / "run", seconds=80)
    audit(field)
    expected = memory.fused(field.records)
    for turn in ("whole", "archived"):
        log = RunLog(tmp_path / "run")
        rest = expected[log.start.round :]
        analysis = fleetfuse.analyze(log.folder)
        assert (analysis.rounds, analysis.first_round) == (len(rest), log.start.round + 1)
        assert analysis.replay_error < 1e-12

        fleetfuse.replay(log.folder, tmp_path / turn)
        np.testing.assert_allclose(fleetfuse.history(tmp_path / turn).log_beliefs, rest, atol=1e-9)
        fleetfuse.replay(log.folder, tmp_path / f"{turn}-pinned", pin={"b": "uniform"})
        pinned = fleetfuse.history(tmp_path / f"{turn}-pinned").log_beliefs
        solved = np.concatenate([s.replays for s in steps(log.blocks(), log.scenario, log.start)])
        solved -= logsumexp(solved, axis=-1, keepdims=True)
        np.testing.assert_allclose(solved[:, 1], pinned, atol=1e-9)
        np.testing.assert_allclose(solved[:, -1], rest, atol=1e-9)
        if len(segments := sorted(log.folder.glob("*.fflog"))) > 1:
            segments[0].unlink()
