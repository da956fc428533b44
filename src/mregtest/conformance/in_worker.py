"""Draws and plays the action sequences of an adapter, in a worker."""

from collections.abc import Callable
from typing import Any

from mregtest.conformance.action_sequences import CheckedSequenceRun, SequenceRun
from mregtest.conformance.adapters import build, draw_sequences
from mregtest.conformance.faults import SequenceResult
from mregtest.trace.encoding import Encoder
from mregtest.trace.lines import trace_hash
from mregtest.worker.drivers.inputs import drawing_examples
from mregtest.worker.drivers.path_masks import canonical_paths
from mregtest.worker.protocol.examples import ActionSequences
from mregtest.worker.session import Session

_SEQUENCES_IN_A_SCENARIO = 48


def draw(session: Session, factory: Callable[[], Any]) -> ActionSequences:
    adapter, count = build(factory), session.request.inputs.sequences_to_draw
    with drawing_examples(session):
        return draw_sequences(adapter, count or _SEQUENCES_IN_A_SCENARIO)


def play(
    session: Session, factory: Callable[[], Any], encoder: Encoder, record: Callable[[bytes], None]
) -> None:
    """Run each sequence on a new adapter. For `conform`, also send what its checks found."""
    inputs, with_canonical_paths = session.request.inputs, canonical_paths(session.boot)
    drawn = inputs.action_sequences
    assert drawn is not None
    for sequence in drawn["sequences"]:
        adapter, actions = build(factory), [drawn["actions"][at] for at in sequence]
        if not inputs.checks_conformance:
            SequenceRun(adapter, encoder, record).run(actions)
            continue
        lines: list[bytes] = []
        run = CheckedSequenceRun(adapter, encoder, lines.append)
        run.run(actions)
        trace = b"".join(lines)
        record(trace)
        digest = trace_hash(with_canonical_paths(trace))
        played: SequenceResult = {"hash": digest, "faults": run.faults, "ran": sorted(run.ran)}
        session.channel.send("note", {"played": played})
