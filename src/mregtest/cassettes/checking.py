"""`mregtest cassettes check`. It calls no scenario."""

import shlex

from mregtest.cassettes.entries import CassetteEntry, CassetteReport
from mregtest.cassettes.users import Users
from mregtest.model.errors import UsageError
from mregtest.runtime.cassettes.store import SUFFIX, CassetteStore, fault_of, takes_in


def check(cassette_store: CassetteStore, users: Users) -> CassetteReport:
    listed = cassette_store.listed()
    files = [
        it
        for it in cassette_store.folder.rglob("*")
        if it.is_file() and not it.name.startswith(".")
    ]
    names = {it.relative_to(cassette_store.folder).as_posix(): it.suffix == SUFFIX for it in files}
    stored = [name.removesuffix(SUFFIX) for name, is_cassette in names.items() if is_cassette]
    entries = [
        _entry(cassette_store, name, listed.get(name), users)
        for name in sorted({*listed, *stored, *users.by_cassette})
    ]
    entries += [
        CassetteEntry(name, "unlisted", details=["mregtest did not record this file. Move it."])
        for name in sorted(names)
        if not names[name]
    ]
    return CassetteReport(entries, users.unloadable)


def _entry(
    cassette_store: CassetteStore, name: str, digest: str | None, users: Users
) -> CassetteEntry:
    scenarios = [user.full_name for user in users.by_cassette.get(name, ())]
    command = shlex.join(["mregtest", "cassettes", "record", *scenarios])
    try:
        takes_in(cassette_store.intact(name, command), cassette_store.path(name))
    except UsageError as error:
        status = fault_of(cassette_store.content(name), digest) or "unreadable"
        return CassetteEntry(name, status, scenarios, [str(error)])
    return CassetteEntry(name, "ok", scenarios)
