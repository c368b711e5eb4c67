"""Agents and server in one: the update rules, applied to evidence that is already known."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from msgspec.structs import replace

from fusion_core.arrays import Bools, Floats
from fusion_core.fusing import Combiner
from fusion_core.rules import Policy, adapt, normalise
from fusion_core.runlog import Event, LogWriter, Round, Standing
from fusion_core.scenario import Scenario
from impact_analysis.refusion.linear import solve_stretch
from impact_analysis.refusion.stretch import Stretch

_PIECE_ROUNDS = 512  # also the widest band that a long silence can ask for


class Fuser:
    """Under the symmetric protocol, evidence that is not spoken is kept for the next uplink."""

    def __init__(self, scenario: Scenario, start: Standing) -> None:
        self._scenario, self._symmetric = scenario, scenario.protocol == "symmetric"
        self._shape = start.priors.shape
        self._server = Combiner(scenario, start)
        self._priors, self._anchors = start.priors, start.anchors.copy()
        self._adopt(Policy())

    def fuse_all(self, stretch: Stretch) -> Iterator[list[Round]]:
        """The next rounds, some hundreds at a time. They are solved for where that is possible."""
        scenario, noisy = self._scenario, any(pin.noise for pin in stretch.policy.pins)
        linear = scenario.pooling == "geometric" and not scenario.guard and not noisy
        for piece in stretch.pieces(_PIECE_ROUNDS):
            if piece.starts:
                self._server.restart(np.broadcast_to(self._server.fused, self._shape))
            records = self._solved(piece) if linear else self._stepped(piece)
            if piece.starts:
                records[0] = replace(records[0], events=(Event("start"),))
            yield records

    def fuse(
        self,
        time: int,
        spoke: Bools,
        evidence: Floats,
        truth: int,
        policy: Policy,
        dropped: dict[str, int],
    ) -> Round:
        """The next round."""
        if policy is not self._policy:
            self._adopt(policy)
        spoke = spoke & self._allowed
        beliefs = normalise(adapt(self._priors, evidence, self._scenario.forgetting))
        record = self._server.fuse(
            time,
            spoke=spoke,
            anchors=self._anchors,
            beliefs=beliefs,
            truth=truth,
            policy=policy,
            dropped=dropped,
        )
        self._hear(spoke, beliefs)
        return record

    def _stepped(self, piece: Stretch) -> list[Round]:
        records, rebirths = [], set(piece.reborn.nonzero()[0].tolist())
        times, truth = piece.times.tolist(), piece.truth.tolist()
        for row, (spoke, evidence) in enumerate(zip(piece.spoke, piece.evidence, strict=True)):
            if row in rebirths:
                self._renew(piece.reborn[row])
            records.append(self.fuse(times[row], spoke, evidence, truth[row], piece.policy, {}))
        return records

    def _solved(self, piece: Stretch) -> list[Round]:
        if piece.policy is not self._policy:
            self._adopt(piece.policy)
        unguarded = replace(piece.policy, aside=())
        piece = dataclasses.replace(piece, spoke=piece.spoke & self._allowed, policy=unguarded)
        self._renew(piece.reborn[0])
        solved = solve_stretch(piece, self._scenario, self._server.fused, self._priors)
        anchors = np.where(solved.bases < 0, self._anchors, piece.numbers[0] + solved.bases)
        self._server.round, self._server.fused = int(piece.numbers[-1]), solved.fused[-1]
        self._anchors = anchors[-1].copy()
        self._hear(piece.spoke[-1], normalise(solved.beliefs[-1]))
        uplinks = normalise(solved.beliefs[piece.spoke])
        return piece.records(anchors[piece.spoke], uplinks, solved.fused)

    def _hear(self, spoke: Bools, beliefs: Floats) -> None:
        """The agents' side of the end of a round."""
        if self._symmetric:
            self._priors = beliefs
            self._renew(spoke)
        else:
            self._priors = self._server.fused
            self._anchors.fill(self._server.round)

    def _renew(self, agents: Bools) -> None:
        """These agents take the last fused belief as their prior."""
        self._priors = np.where(agents[:, None], self._server.fused, self._priors)
        self._anchors[agents] = self._server.round

    def _adopt(self, policy: Policy) -> None:
        self._policy = policy
        self._allowed = np.ones(self._shape[0], bool)
        self._allowed[list(policy.muted)] = False


def write(
    pieces: Iterable[list[Round]],
    writer: LogWriter,
    total: int,
    on_progress: Callable[[int, int], None] | None,
) -> int:
    """Log the rounds, and count them. `total` is how many are expected."""
    done = 0
    for records in pieces:
        writer.extend(records)
        done += len(records)
        if on_progress is not None:
            on_progress(done, total)
    return done
