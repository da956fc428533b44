"""What to do about each cause, when there is no patch."""

from mregtest.explain.sites import SiteFinding

_USES_OF_A_SET = ("argument", "iterate", "pop")
_ADVICE = {
    "hash-order": "Sort the set, keep its members in a dict, or use hashlib in place of hash().",
    "dir-order": "Sort the directory's entries before using them.",
    "clock": "Pass the time or a clock in (a scenario has run.clock), or leave the time out.",
    "entropy": "Draw from a generator that is seeded and passed in (a scenario has run.rng).",
    "timezone": "Name the zone, as in datetime.fromtimestamp(seconds, UTC) or time.gmtime().",
    "locale": "Name the encoding or the format instead of leaving it to the locale.",
    "path": "Write the path relative to a known folder, or leave it out.",
    "address": "Use a name or a counter in place of id(), a default repr or a set's order.",
    "schedule": "Collect results in the order of the inputs, and guard shared data with a lock.",
    "host": "Pass the value in instead of asking the machine, or leave it out.",
    "state": "Copy it before changing it, reset it, or move it into an object made for each call.",
    "row-order": "Give the query an ORDER BY whose keys leave no ties.",
    "gc": "Keep a reference to each task or object for as long as it is needed, and close things "
    "yourself instead of leaving that to a finaliser.",
    "unknown": "One world differs from itself, so look for a source outside the world's reach: "
    "a file, a server, a device, or the threads or the monotonic clock of native code.",
}


def advice(axis: str, finding: SiteFinding) -> str:
    """Return what was learnt about a cause, followed by the general advice for its axis."""
    sentences = []
    if finding.state_keys:
        sentences.append(
            f"What one call leaves for the next is in {', '.join(finding.state_keys)}."
        )
    sets = [site for site in finding.faulty_sites if site.use in _USES_OF_A_SET]
    if any(site.sort_key is None for site in sets):
        sentences.append("No stable property was found to sort the set's members by.")
    if not finding.stacks:
        sentences.append(f"No line of Python was found that lets {axis} in.")
    elif not finding.complete:
        sentences.append("The sites are where the values of two runs were seen to part.")
    return finding.remark + " ".join([*sentences, general_advice(axis)])


def general_advice(axis: str) -> str:
    return _ADVICE.get(axis, f"Make the result independent of {axis}.")
