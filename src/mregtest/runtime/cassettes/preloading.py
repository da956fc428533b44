"""Imports vcrpy before the first call that plays a cassette."""

from contextlib import suppress
from importlib import import_module


def preload() -> None:
    """Import vcrpy and its stubs, if they are installed.

    vcrpy imports every HTTP client that it finds, which must not count against a mutant's time
    limit.
    """
    import_module("mregtest.runtime.cassettes.cassette")
    with suppress(ImportError):  # The first call that needs it says how to install it.
        import_module("mregtest.runtime.cassettes.clients")
    for client in ("aiohttp", "httpx", "requests", "urllib3"):
        with suppress(ImportError):
            import_module(f"vcr.stubs.{client}_stubs")
