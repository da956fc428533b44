"""Imports vcrpy ahead of the calls."""

from contextlib import suppress
from importlib import import_module


def preload() -> None:
    """It imports every HTTP client there is, which no mutant's time limit should pay for."""
    import_module("mregtest.runtime.cassettes.cassette")
    with suppress(ImportError):  # The first call that needs it says how to install it.
        import_module("mregtest.runtime.cassettes.clients")
    for client in ("aiohttp", "httpx", "requests", "urllib3"):
        with suppress(ImportError):
            import_module(f"vcr.stubs.{client}_stubs")
