"""Draws examples from a scenario's `inputs`, and gives one to each call as `run.input`."""

import io
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, Flag
from itertools import count
from json import loads
from os.path import join
from typing import Any, NoReturn

from mregtest._errors import UsageError
from mregtest._scenario import ScenarioOptions
from mregtest.trace.encoding import LenientEncoder, show
from mregtest.trace.private_names import readable
from mregtest.trace.secrets.redaction import redacted
from mregtest.trace.secrets.variables import ENVIRONMENT
from mregtest.worker.drivers.strategies import find_smallest, simplest
from mregtest.worker.protocol.examples import Example
from mregtest.worker.protocol.requests import DrawRequest
from mregtest.worker.session import Session

_LARGEST_SEED = 9999
_LABEL_WIDTH = 1000


def input_for(session: Session, options: ScenarioOptions, position: int) -> object:
    """Return the value of `run.input` for the call at this position."""
    if options.inputs is None:
        return None
    example = example_at(session, options, position)
    with drawing_examples(session):
        return value_of(example) if "value" in example else simplest(options.inputs)


def example_at(session: Session, options: ScenarioOptions, position: int) -> Example:
    """Return the example of the call at this position. A request to draw ends here."""
    request = session.request
    if isinstance(request, DrawRequest):
        _draw(session, options.inputs, examples=request.count, seeds=request.draws_seeds)
    examples = request.inputs.examples or (Example(),)
    return examples[min(position, len(examples) - 1)]


def simplest_example(session: Session, options: ScenarioOptions) -> Example:
    with drawing_examples(session):
        value = simplest(options.inputs)
        return example_of(value, _as_source(value))


@contextmanager
def drawing_examples(session: Session) -> Iterator[None]:
    """Pause tracing and leave the world, so that what a strategy does affects neither."""
    from hypothesis.configuration import set_hypothesis_home_dir

    # Its Unicode tables take seconds to build, so the workers of a command share them.
    set_hypothesis_home_dir(join(session.boot.workspace, "hypothesis"))
    trace, session.runtime.events.trace = session.runtime.events.trace, None
    try:
        with session.runtime.installed_world.without_world():
            yield
    finally:
        session.runtime.events.trace = trace
        set_hypothesis_home_dir(None)


def _draw(session: Session, inputs: Any, *, examples: int, seeds: bool) -> NoReturn:
    """Draw examples for the controller to try, and then end the process.

    The controller answers whether each example is wanted. Hypothesis shrinks the first that is.
    """
    from hypothesis import strategies as st

    asked = count()

    def is_wanted(drawn: tuple[Any, int | None]) -> object:
        value, seed = drawn
        example = example_of(value, _as_source(value))
        session.channel.at(next(asked), None)  # The time limit is for one answer.
        session.channel.send("question", example if seed is None else {**example, "seed": seed})
        return session.channel.receive()

    seed = st.none() | st.integers(0, _LARGEST_SEED) if seeds else st.none()
    try:
        with drawing_examples(session):
            find_smallest(st.tuples(inputs, seed), is_wanted, examples, uses_literals=True)
    except UsageError as error:
        session.channel.send("note", {"cannot draw": str(error)})
    session.finish()


def example_of(value: object, shown: str) -> Example:
    """Return a value in the form that is sent between processes, with `shown` as its label."""
    import pickle

    class Pickler(pickle.Pickler):
        """Pickles an enum member by name, since a mutant may change its value."""

        def reducer_override(self, obj: object) -> Any:
            by_name = isinstance(obj, Enum) and not isinstance(obj, Flag)
            return (getattr, (type(obj), obj.name)) if by_name else NotImplemented  # type: ignore[attr-defined]

    stream = io.BytesIO()
    try:
        Pickler(stream).dump(value)
        pickle.loads(stream.getvalue())
    except Exception as error:
        raise UsageError(
            f"the drawn value {shown[:80]} cannot be pickled, so it cannot be handed to each "
            f"world: {error}. Draw plain data, and build the rest from it."
        ) from error
    return {"value": b2a_base64(stream.getvalue(), newline=False).decode(), "shown": shown}


def value_of(example: Example) -> object:
    """Return a new copy of an example's value, which the user's code is free to change."""
    import pickle

    return pickle.loads(a2b_base64(example["value"]))


def label_of(value: object) -> str:
    """Return a value as text that depends on neither memory addresses nor the hash seed."""
    tree = loads(readable(LenientEncoder().event("value", value)))[1]
    # A secret could no longer be recognised once the label had cut it short.
    return show(redacted(ENVIRONMENT.scrub_document(tree)), _LABEL_WIDTH)


def _as_source(value: object) -> str:
    """Return a value as one line of Python, or as its label if that would show an address."""
    from hypothesis.vendor.pretty import pretty

    text = " ".join(line.strip() for line in pretty(value).split("\n"))
    return label_of(value) if " at 0x" in text and " object" in text else text
