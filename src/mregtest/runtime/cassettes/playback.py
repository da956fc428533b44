"""Finds the recorded answer to a request, or the recorded request that comes nearest."""

import difflib
import re
from collections.abc import Sequence

from mregtest.runtime.cassettes.differences import body_lines, difference
from mregtest.runtime.cassettes.exchanges import Answer, Exchange, Question
from mregtest.runtime.secrets.known import REDACTED

# What may stand where a secret stood: one word, so that any change around it still counts.
_ANY_SECRET = r'[^\s"&\\]*'
_CONTEXT = 12


def _fits(recorded: str, actual: str) -> bool:
    parts = recorded.split(REDACTED)
    if len(parts) == 1 or not actual.startswith(parts[0]):
        return False
    return re.fullmatch(_ANY_SECRET.join(map(re.escape, parts)), actual) is not None


class Playback:
    """Each answer is given once. Equal requests get theirs in the order of recording."""

    def __init__(self, exchanges: Sequence[Exchange]) -> None:
        self.questions = [exchange.question for exchange in exchanges]
        self._unplayed = dict(enumerate(exchanges))

    @property
    def unasked(self) -> list[Question]:
        return [exchange.question for exchange in self._unplayed.values()]

    def _matching(self, question: Question) -> list[int]:
        keys = list(enumerate(it.key for it in self.questions))
        same = [at for at, key in keys if key == question.key]
        return same + [at for at, key in keys if at not in same and _fits(key, question.key)]

    def answer(self, question: Question) -> Answer | None:
        for at in self._matching(question):
            if exchange := self._unplayed.pop(at, None):  # Atomic, as threads may race for it.
                return exchange.answer
        return None

    def explain(self, question: Question) -> list[str]:
        """Why a request has no answer."""
        if times := len(self._matching(question)):
            count = "once" if times == 1 else f"{times} times"
            return [f"It was recorded {count}, and is now sent more often."]
        if not self.questions:
            return ["No request was recorded."]
        nearest = max(self.questions, key=lambda recorded: _likeness(recorded, question))
        old, new = _lines(nearest), _lines(question)
        return [
            f"The nearest recorded request is {nearest} (- recorded, + sent):",
            *(f"  {line}" for line in difference(old, _masked_like(old, new))),
        ]


def _lines(question: Question) -> list[str]:
    return [str(question), *body_lines(question.body)]


def _likeness(recorded: Question, sent: Question) -> tuple[bool, bool, float, float]:
    def place(question: Question) -> str:
        return question.url.partition("?")[0]

    return (
        place(recorded) == place(sent),
        recorded.method == sent.method,
        difflib.SequenceMatcher(None, recorded.url, sent.url).ratio(),
        difflib.SequenceMatcher(None, recorded.key.split(), sent.key.split()).ratio(),
    )


def _masked_like(recorded: list[str], sent: list[str]) -> list[str]:
    """Hides what stands where the recording had a secret, which this run may not know for one."""
    leads = {part[-_CONTEXT:] for line in recorded for part in line.split(REDACTED)[:-1] if part}
    if not leads:
        return sent
    after_lead = re.compile(f"({'|'.join(map(re.escape, sorted(leads)))})[\\w.~+=:%-]+")
    return [after_lead.sub(rf"\1{REDACTED}", line) for line in sent]
