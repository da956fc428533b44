"""Takes from each lead the statements and the items that it does not need."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from mregtest.suggest.draft_runs import DraftRuns, Values
from mregtest.suggest.drafts import Draft, without_unused
from mregtest.suggest.leads import Lead
from mregtest.suggest.literals import shortened
from mregtest.suggest.variants import edits_of

# Loads some drafts, and gives their runs and the values that are the same in two worlds.
Load = Callable[[Sequence[Draft]], tuple[DraftRuns, Mapping[Draft, Values]]]
_Cut = tuple[int, str]  # A statement's position and its shorter text, or nothing to drop it.

_CUTS_OF_A_STATEMENT = 8
_TO_CONFIRM = 3


def shrunk(leads: Sequence[Lead], load: Load) -> list[Lead]:
    """Try each cut by itself, and then ever more of those that hold, together."""
    singles = {lead: {_cut(lead.draft, [cut]): cut for cut in _cuts(lead.draft)} for lead in leads}
    runs, steady = load([draft for own in singles.values() for draft in own])
    together = {}
    for lead, own in singles.items():
        holding = sorted(_showing(runs, steady, lead, [*own]), key=lambda draft: draft.size)
        cuts = [*{own[draft][0]: own[draft] for draft in reversed(holding)}.values()]
        cuts.sort(key=lambda cut: (bool(cut[1]), -cut[0]))
        some = [cuts[: count + 1] for count in range(len(cuts))]
        some += [cuts[:at] + cuts[at + 1 :] for at in range(len(cuts))]
        together[lead] = [*dict.fromkeys(_cut(lead.draft, one) for one in some if one)]
    runs, steady = load([draft for own in together.values() for draft in own])
    return [_smallest(runs, steady, lead, own) for lead, own in together.items()]


def _cuts(draft: Draft) -> Iterator[_Cut]:
    for at, statement in enumerate(draft.statements):
        if "futures" not in statement:
            yield at, ""
            yield from (
                (at, new) for new in islice(edits_of(statement, shortened), _CUTS_OF_A_STATEMENT)
            )


def _cut(draft: Draft, cuts: Iterable[_Cut]) -> Draft:
    statements = dict(enumerate(draft.statements)) | dict(cuts)
    return replace(
        draft,
        statements=without_unused([*filter(None, statements.values())], draft.checks)
        or draft.statements,
    )


def _showing(
    runs: DraftRuns, steady: Mapping[Draft, Values], lead: Lead, drafts: Sequence[Draft]
) -> list[Draft]:
    """Return the drafts that still show each mutant of the lead."""
    key = 0, lead.draft.checks
    left = [draft for draft in drafts if key in steady.get(draft, ())]
    for one, world in lead.mutants.items():
        now = runs.mutated(world, left, [one])
        left = [draft for draft in now if now[draft].get(key) != steady[draft][key]]
    return left


def _smallest(
    runs: DraftRuns, steady: Mapping[Draft, Values], lead: Lead, drafts: Sequence[Draft]
) -> Lead:
    """Return the lead with its smallest draft that shows the mutants when it runs alone."""
    key = 0, lead.draft.checks
    for draft in sorted(_showing(runs, steady, lead, drafts), key=lambda d: d.size)[:_TO_CONFIRM]:
        alone = runs.unmutated(next(iter(lead.mutants.values())), [draft])
        if _showing(runs, alone, lead, [draft]):
            return replace(lead, draft=draft, expected=alone[draft][key])
    return lead
