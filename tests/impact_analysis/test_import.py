import numpy as np
import pytest

import fleetfuse
from fusion_core.errors import InputError
from tests.support import cli, memory, textbook
from tests.support.fleets import PROTOCOLS, trio, trio_table

RANDOM = np.random.default_rng(0)
SCORES = RANDOM.dirichlet([3, 2, 2], size=(40, 3))  # (rounds, agents, hypotheses)
SPEAKS = (RANDOM.random((40, 3)) < 0.7) | (np.arange(40)[:, None] % 3 == np.arange(3))
SAID = [(n, k) for n, k in np.argwhere(SPEAKS).tolist()]
FLEET = trio(agents=[{"name": name} for name in "abc"], forgetting=0.2)
WITH_PRIOR = {"name": "a", "model": {"kind": "scores", "prior": [0.7, 0.2, 0.1]}}
EXPECTED = textbook.beliefs(FLEET, SCORES, SPEAKS)


def cells(values):
    return ",".join(map(repr, np.ravel(values).tolist()))


def iso(n):
    return f"2027-01-31T14:00:{n:02d}+01:00"


def long(header="time,agent,x,y,z", time=lambda n, k: iso(n), values=lambda n, k: SCORES[n, k]):
    return [header, *(f"{time(n, k)},{'abc'[k]},{cells(values(n, k))}" for n, k in SAID)]


def percents():
    shown = [",".join(f"{100 * score:.12f} %" for score in SCORES[n, k]) for n, k in SAID]
    rows = [f"{n},{'abc'[k]},{text}" for (n, k), text in zip(SAID, shown, strict=True)]
    return ["time,agent,x,y,z", *rows]


def wide(mark):
    header = ",".join(f"{agent}{mark}{h}" for agent in "abc" for h in "xyz")
    rows = [cells(row).replace("nan", "") for row in np.where(SPEAKS[..., None], SCORES, np.nan)]
    return [f"timestamp,{header}", *(f"{1.8e12 + 1000 * n},{row}" for n, row in enumerate(rows))]


def posteriors():
    priors, lines = np.full((3, 3), 1 / 3), ["round,agent,x,y,z,prior.x,prior.y,prior.z"]
    for n, k in SAID:
        posterior = priors[k] * SCORES[n, k] / (priors[k] @ SCORES[n, k])
        lines.append(f"{n},{'abc'[k]},{cells([posterior, priors[k]])}")
        priors[k] = posterior
    return lines


def tidy():
    rows = [
        f"{n},{'abc'[k]},{'xyz'[h]},{cells(SCORES[n, k, h])}" for h in range(3) for n, k in SAID
    ]
    return ["time,sensor,class,probability", *rows]


def imported(folder, lines, **options):
    (folder / "in.csv").write_text("\n".join(lines))
    return fleetfuse.import_run(
        folder / "in.csv", folder / "run", **({"values": "scores"} | options)
    )


@pytest.mark.parametrize(
    ("lines", "options"),
    [
        (long(), {}),
        ([long()[0], *long()[:0:-1]], {}),
        (long("Timestamp,Device,p_x,p_y,p_z,rssi", values=lambda n, k: [*SCORES[n, k], -70]), {}),
        (long("when,who,x,y,z"), {"time": "when", "agent": "who"}),
        (long(time=lambda n, k: n + 0.01 * k), {}),
        (long(time=lambda n, k: 10 * n + 3 * k), {"period": 10}),
        (long(values=lambda n, k: np.log(SCORES[n, k])), {"logs": True}),
        (long(values=lambda n, k: np.log(SCORES[n, k]) + 5), {"logs": True, "hypotheses": "xyz"}),
        (
            long(values=lambda n, k: SCORES[n, k] * [0.7, 0.2, 0.1]),
            {"prior": [0.7, 0.2, 0.1], "hypotheses": "xyz"},
        ),
        (long("date,time,device_id,x,y,z", time=lambda n, k: f"2027/01/31,14:00:{n:02d}"), {}),
        (long(time=lambda n, k: 20270131140000 + n), {"period": 1}),
        (
            long(values=lambda n, k: SCORES[n, k] * [[0.7, 0.2, 0.1], [1, 1, 1], [1, 1, 1]][k]),
            {
                "scenario": {
                    "hypotheses": list("xyz"),
                    "agents": [WITH_PRIOR, {"name": "b"}, {"name": "c"}],
                }
            },
        ),
        (long("time,agent,P(x),P(y),P(z)"), {}),
        (long("time,agent,probX,probY,probZ"), {"hypotheses": "xyz"}),
        (percents(), {}),
        ([*long(time=lambda n, k: n), "Total,,1,2,3"], {}),
        (wide("."), {}),
        (wide("_"), {}),
        (tidy(), {}),
        (posteriors(), {"values": "posteriors"}),
    ],
)
def test_every_layout_gives_the_fusion_of_its_scores(tmp_path, lines, options):
    analysis = imported(tmp_path, lines, **options)
    history = fleetfuse.history(tmp_path / "run")
    assert (history.agents, history.hypotheses) == (tuple("abc"), tuple("xyz"))
    np.testing.assert_allclose(history.log_beliefs, EXPECTED, atol=1e-9)
    assert (analysis.origin, analysis.theory_basis) == ("imported", "measured")
    assert "The fusion is fleetfuse's own" in analysis.notes[0]


@pytest.mark.parametrize(
    ("lines", "options"),
    [
        (["time,agent,p_fire", "0,a,0.8", "0,b,90%"], {}),
        (["time,agent,calm", "0,a,0.2", "0,b,0.1"], {}),
        (["time,agent,score,battery", "0,a,0.8,1", "0,b,0.9,1"], {"probability": "score"}),
        (["time,agent,p_calm,battery", "0,a,0.2,1", "0,b,0.1,1"], {"probability": "p_calm"}),
        (["time,a.fire,b.fire", "0,0.8,0.9"], {}),
        (["time,agent,not_calm", "0,a,0.8", "0,b,0.9"], {"probability": "not_calm"}),
        (["time,a.no_fire,b.no_fire", "0,0.2,0.1"], {"probability": "*fire"}),
        (["time,a,b,truth", "0,0.8,0.9,fire"], {"probability": "*"}),
        (["time,agent,class,confidence", "0,a,fire,0.8", "0,b,fire,0.9"], {}),
        (
            ["time,agent,fire,prior.fire", "0,a,0.5,0.2", "0,b,0.5,0.1"],
            {"values": "posteriors"},
        ),
    ],
)
def test_one_probability_will_do_for_two_hypotheses(tmp_path, lines, options):
    analysis = imported(tmp_path, lines, hypotheses=["calm", "fire"], **options)
    assert list(analysis.agents) == ["a", "b"]
    odds = np.exp(np.diff(fleetfuse.history(tmp_path / "run").log_beliefs))
    assert odds.item() == pytest.approx(np.sqrt(4 * 9))


def test_an_agent_whose_name_ends_in_no_does_not_deny_its_hypothesis(tmp_path):
    lines = ["time,gas_CO.fire,gas_NO.fire", "0,0.8,0.9"]
    analysis = imported(tmp_path, lines, hypotheses=["calm", "fire"], probability="*.fire")
    assert list(analysis.agents) == ["gas_CO", "gas_NO"]
    odds = np.exp(np.diff(fleetfuse.history(tmp_path / "run").log_beliefs))
    assert odds.item() == pytest.approx(np.sqrt(4 * 9))


def test_a_name_that_overrides_the_order_of_the_hypotheses_gets_a_notice(tmp_path, caplog):
    imported(tmp_path, ["time,door_A,hall", "0,0.8,0.9"], hypotheses=["A", "B"], probability="*")
    assert caplog.messages == ['going by its name, "door_A" is the probability of "A"']


def test_the_classes_that_a_decision_does_not_name_share_the_rest(tmp_path):
    lines = ["time,agent,class,score", "0,a,z,0.8", "1,a,x,0.4", "2,a,y,0.5"]
    imported(tmp_path, lines, forgetting=1)
    expected = [[0.1, 0.1, 0.8], [0.4, 0.3, 0.3], [0.25, 0.5, 0.25]]
    np.testing.assert_allclose(np.exp(fleetfuse.history(tmp_path / "run").log_beliefs), expected)


def test_the_logarithm_of_zero_counts_as_the_most_that_a_decision_can(tmp_path):
    imported(tmp_path, ["time,agent,x,y", "0,a,0,-inf"], logs=True)
    assert np.diff(fleetfuse.history(tmp_path / "run").log_beliefs).item() == pytest.approx(-30)


def test_a_foreign_name_gets_hyphens_for_what_a_topic_cannot_hold(tmp_path):
    lines = ["time,agent,x,y", "0,site/cam 10,0.8,0.2", "0,site/cam 9,0.8,0.2"]
    analysis = imported(tmp_path, lines, weight={"site/cam 9": 2})
    assert list(analysis.agents) == ["site-cam-9", "site-cam-10"]


def test_times_that_are_coarser_than_the_decisions_lose_none(tmp_path):
    lines = ["time,agent,x,y", "0,a,0.8,0.2", "0,a,0.6,0.4", "0,a,0.8,0.2"]
    imported(tmp_path, lines)
    assert -np.diff(fleetfuse.history(tmp_path / "run").log_beliefs)[0] == pytest.approx(np.log(24))


def test_a_repeated_row_counts_once_and_two_decisions_in_a_round_both_count(tmp_path):
    lines = ["time,agent,x,y,truth", "0,a,0.8,0.2,x", "0,a,0.8,0.2,x", "1,a,0.6,0.4,x", "9,a,1,0,y"]
    analysis = imported(tmp_path, lines, period=3, forgetting=1)
    history = fleetfuse.history(tmp_path / "run")
    assert -np.diff(history.log_beliefs)[:, 0] == pytest.approx([np.log(6), 0, 0, 30])
    assert history.truth.tolist() == [0, -1, -1, 1]
    assert analysis.messages["duplicate"] == 1


def test_the_command_passes_its_flags_on_and_a_short_job_shows_no_progress(tmp_path):
    (tmp_path / "in.csv").write_text("time,a,b\n0,0.8,0.1\n")
    flags = "--values scores --hypotheses x,y --probability a,b --weight a=3 --forgetting 0.1"
    done = cli.fleetfuse("import", "in.csv", *flags.split(), "--out", "run", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert "forgetting 0.1" in done.stdout
    odds = np.exp(np.diff(fleetfuse.history(tmp_path / "run").log_beliefs))
    assert odds.item() == pytest.approx(4**0.75 / 9**0.25)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_our_own_export_comes_back_as_the_same_run(tmp_path, protocol):
    table = trio_table(protocol=protocol, forgetting=0.1, interventions=[{"agent": "b"}])
    run = memory.logged(tmp_path / "run", trio(**table)).folder
    fleetfuse.export(run, tmp_path / "uplinks.csv", uplinks=True)
    fleetfuse.import_run(tmp_path / "uplinks.csv", tmp_path / "same", scenario=table)
    before, after = fleetfuse.history(run), fleetfuse.history(tmp_path / "same")
    np.testing.assert_allclose(after.log_beliefs, before.log_beliefs, atol=1e-9)

    fleetfuse.import_run(
        tmp_path / "uplinks.csv", tmp_path / "free", weight={"a": 2}, forgetting=0.1
    )
    unpinned = memory.fused(memory.drive(trio(protocol=protocol, forgetting=0.1)))
    np.testing.assert_allclose(
        fleetfuse.history(tmp_path / "free").log_beliefs, unpinned, atol=1e-9
    )


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (long(), {"values": None}, "say what the values are"),
        (long(), {"values": "posteriors"}, "would count each observation again and again"),
        (
            ["time,agent,x,y,prior_x,prior_y", "1,a,1,0,1,0"],
            {"values": "posteriors"},
            "line 2: the prior is 0",
        ),
        (
            long("time,agent,x,y,z,battery", values=lambda n, k: [*SCORES[n, k], 0.9]),
            {},
            "sum to 1",
        ),
        (long(values=lambda n, k: -SCORES[n, k]), {"hypotheses": "xyz"}, "pass --logs"),
        (long(time=lambda n, k: "01/02/2027"), {}, 'line 2, column "time"'),
        (long("moment,agent,x,y,z"), {}, "name it with --time"),
        (long("frame,device,x,y,z"), {}, 'no column of "frame", "device"'),
        (long("time,who,x,y,z"), {}, "--agent"),
        (["time,agent,score", "0,a,0.8"], {}, "A,B --probability score"),
        (["time,agent,score", "0,a,0.8"], {"probability": "score"}, "needs --hypotheses A,B"),
        (["time,agent,x,yy", "0,a,0.8,0.1"], {"hypotheses": "xy"}, 'but none for "y"'),
        (["time,agent,not_y", "0,a,0.8"], {"hypotheses": "xy"}, "pass --probability"),
        (["time,agent,y", "0,a,80"], {"hypotheses": "xy"}, "80 is not a probability"),
        (["time,agent,y", "0,a,-1"], {"hypotheses": "xy", "logs": True}, "or log-odds"),
        (
            ["time,agent,x,y,prior_x,prior_y", "1,a,0,-inf,0,-inf"],
            {"values": "posteriors", "logs": True},
            "line 2: the prior is 0",
        ),
        ([*long(), f"{iso(0)},,0.2,0.3,0.5"], {}, "the agent is missing"),
        (long("time,who,p_x,p_y,p_z"), {}, "no column says which agent"),
        (["time,agent,x,y,truth", "0,a,1,0,x", "0,b,0,1,y"], {}, "so this is not the truth"),
        (["round,time,agent,anchor,evidence.x,evidence.y", "3,1,a,0,0,-1"], {}, "--forgetting"),
        (["time,agent,class,p", "0.1,a,x,0.8", "0.2,a,y,0.2"], {}, 'has no row for "y"'),
        (tidy()[:-1], {}, 'has no row for "z"'),
        (long(time=lambda n, k: 1e7 * n), {"period": 1}, "past the limit"),
        (long(), {"weight": {"d": 2}}, '"d" is not one of the agents'),
    ],
)
def test_a_file_that_would_mislead_is_refused_and_leaves_nothing(tmp_path, lines, options, message):
    with pytest.raises(InputError, match=message):
        imported(tmp_path, lines, **options)
    assert not (tmp_path / "run").exists()
