"""Rounds that are solved in pieces, against the same rounds taken one by one."""

from unittest import mock

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from fusion_core.arrays import unpack
from fusion_core.rules import Policy
from fusion_core.runlog import Standing
from impact_analysis.refusion import fuser
from impact_analysis.refusion.stretch import Stretch
from tests.support.fleets import scenarios


@settings(max_examples=60)
@given(scenarios(), st.sampled_from([1, 7, 512]), st.sampled_from([1, 1e6]))
def test_solved_rounds_are_those_that_the_server_steps_through(scenario, piece, loudest):
    random = np.random.default_rng(scenario.seed)
    shape = len(scenario.agents), len(scenario.hypotheses)
    chances = [scenario.participation(agent) for agent in scenario.agents]
    solver, stepper = (fuser.Fuser(scenario, Standing.opening(scenario)) for _ in range(2))
    for phase in scenario.phases():
        numbers = np.array(phase.rounds)
        evidence = random.normal(size=(len(numbers), *shape))
        evidence[-1] *= loudest
        stretch = Stretch(
            numbers=numbers,
            times=10 * numbers,
            truth=np.full(len(numbers), phase.state),
            spoke=random.random((len(numbers), shape[0])) < chances,
            reborn=random.random((len(numbers), shape[0])) < 0.1,
            evidence=evidence,
            policy=Policy(phase.pins, muted=(0,) * random.integers(2)),
        )
        with mock.patch.object(fuser, "_PIECE_ROUNDS", piece):
            solved = [record for records in solver.fuse_all(stretch) for record in records]
        for ours, theirs in zip(solved, stepper._stepped(stretch), strict=True):
            assert replace(ours, beliefs=theirs.beliefs, fused=theirs.fused) == theirs
            beliefs = (unpack(record.beliefs + record.fused) for record in (ours, theirs))
            np.testing.assert_allclose(*beliefs, rtol=0, atol=1e-12 * loudest)
