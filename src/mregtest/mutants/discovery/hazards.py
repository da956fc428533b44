"""Applies the rules of `mregtest scan` to one file."""

from mregtest.mutants.discovery.applying import candidates
from mregtest.mutants.discovery.pragmas import Pragmas
from mregtest.mutants.discovery.site import FileSite
from mregtest.mutants.listings import Hazard
from mregtest_mutators.hazards import RULES


def find_hazards(site: FileSite, pragmas: Pragmas) -> list[Hazard]:
    """Return the file's hazards in source order, including those that a pragma ignores."""
    hazards = []
    for rule in RULES:
        for node in candidates(site, rule.kinds):
            if rule.finds(node, site):
                span = site.positions.span(node)
                hazards.append(
                    Hazard(
                        path=site.path,
                        line=span.line,
                        column=span.column + 1,
                        rule=rule.name,
                        message=rule.message,
                        code=site.tree.source.lines[span.line - 1].strip(),
                        ignored=pragmas.reason(span, rule.name, rule.operator, "determinism"),
                    )
                )
    return sorted(hazards, key=lambda hazard: (hazard.line, hazard.column, hazard.rule))
