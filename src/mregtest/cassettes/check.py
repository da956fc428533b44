"""`mregtest cassettes check`: compares the cassette files with the lock, and calls no scenario."""

import shlex

from mregtest._errors import UsageError
from mregtest.cassettes.outcomes import CassetteEntry, CassetteReport
from mregtest.cassettes.store import SUFFIX, CassetteStore, fault_of, parse_cassette
from mregtest.cassettes.users import CassetteUsers


def check(cassette_store: CassetteStore, users: CassetteUsers) -> CassetteReport:
    """Return the status of each cassette that is in the lock, in the folder or in use."""
    listed = cassette_store.listed()
    stored, foreign = [], []
    for path in cassette_store.folder.rglob("*"):
        if not path.is_file() or path.name.startswith("."):
            continue
        name = path.relative_to(cassette_store.folder).as_posix()
        if path.suffix == SUFFIX:
            stored.append(name.removesuffix(SUFFIX))
        else:
            foreign.append(name)
    entries = [
        _entry(cassette_store, name, listed.get(name), users)
        for name in sorted({*listed, *stored, *users.by_cassette})
    ]
    entries += [
        CassetteEntry(name, "unlisted", details=["mregtest did not record this file. Move it."])
        for name in sorted(foreign)
    ]
    return CassetteReport(entries, users.unloadable)


def _entry(
    cassette_store: CassetteStore, name: str, digest: str | None, users: CassetteUsers
) -> CassetteEntry:
    scenarios = [user.full_name for user in users.by_cassette.get(name, ())]
    command = shlex.join(["mregtest", "cassettes", "record", *scenarios])
    try:
        parse_cassette(cassette_store.intact(name, command), cassette_store.path(name))
    except UsageError as error:
        status = fault_of(cassette_store.content(name), digest) or "unreadable"
        return CassetteEntry(name, status, scenarios, [str(error)])
    return CassetteEntry(name, "ok", scenarios)
