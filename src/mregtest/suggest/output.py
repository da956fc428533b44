"""Says what `suggest` has found, beside its diff."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from textwrap import indent

from mregtest._shortening import first_lines
from mregtest.mutants.mutant import Mutant
from mregtest.reports.findings import counted
from mregtest.suggest.command import Suggestions
from mregtest.worker.protocol.source import file_of

_MOST_LISTED = 10


def suggestion_lines(found: Suggestions, *, is_applied: bool) -> Iterator[str]:
    for test, mutants in found.tests.items():
        yield test.id
        for mutant in mutants:
            line = f"  catches {_described(mutant)}"
            if mutant.id in found.need_gate:
                line += "  (only other worlds or schedules are sure to show it)"
            yield line
    by_reason = defaultdict(list)
    for mutant, reason in found.left.items():
        by_reason[reason].append(mutant)
    for reason, mutants in by_reason.items():
        yield f"\nNo test for {counted(len(mutants), 'miss', 'misses')}: {reason}"
        yield from (f"  {line}" for line in first_lines([*map(_described, mutants)], _MOST_LISTED))
    for test, reason in found.bugs.items():
        yield f"\nA real bug: with no mutant, this variant is unstable: {reason}\n"
        yield indent(test.text, "    ")
        command = shlex.join(["mregtest", "explain", test.id])
        place = f"{file_of(test.id)} after {test.draft.origin.node.name}"
        yield f"\n  Add it to {place}, and run `{command}`."
    caught = sum(map(len, found.tests.values()))
    total = counted(caught + len(found.left), "miss", "misses")
    verb = "Added" if is_applied else "Wrote"
    summary = f"{verb} {counted(len(found.tests), 'test')} for {caught} of {total}."
    if found.tests and not is_applied:
        summary += " Run it again with --apply to add them, or apply the diff with `patch -p1`."
    if any(one.id in found.need_gate for own in found.tests.values() for one in own):
        summary += " The gate must guard the marked ones: run `mregtest gate update` afterwards."
    yield f"\n{summary}"


def _described(mutant: Mutant) -> str:
    return f"{mutant.id}  {mutant.operator}  {mutant.path}:{mutant.span.line}"
