"""Finds the credentials among environment variables."""

import os
import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from mregtest.trace.secrets.known import PLACEHOLDERS, Secrets, is_composite
from mregtest.trace.secrets.secret_names import (
    KEY_SHAPES,
    is_secret,
    looks_random,
    mentions_credential,
    names_credential,
)

_SHORTEST, _SHORTEST_WORD_OR_NUMBER = 8, 12
_SWITCHES = frozenset({"true", "false", "yes", "no", "on", "off", "none", "null", "0", "1"})
_GENERATED = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{16,}")
_PATH = re.compile(r"/|~[/\\]|\.\.?[/\\]|[A-Za-z]:[/\\]")
_BASE64_KEY = re.compile(r"(?=.*\d)(?=.*[A-Z])[A-Za-z0-9+/=]{32,}")
_URL_PASSWORD = re.compile(r"://([^\s/:@]*):([^\s/@]+)@")
# A field of JSON, of a connection string or of a query.
_FIELD = re.compile(r'"([\w-]+)"\s*:\s*"([^"]+)"|([\w-]+)=([^\s;&,"]+)')
_SCHEME = re.compile(r"^(?:Bearer|Basic|Token) +", re.IGNORECASE)


def learn_variables(secrets: Secrets, variables: Iterable[tuple[str, str]]) -> None:
    """Add the credentials in these (name, value) pairs to `secrets`."""
    for name, value in variables:
        for secret in _secrets_in(name, value.strip()):
            secrets.learn(secret)
        if names_credential(name) and _is_short_secret(value):
            # These are the forms in a trace, in JSON, in a repr and in the output of `env`.
            for between, after in (('":"', '"'), ('": "', '"'), ("': '", "'"), ("=", "\\n")):
                secrets.learn_between(name + between, value, after)
        for user, password in _URL_PASSWORD.findall(value):
            if password != user and _is_short_secret(password):
                secrets.learn_between(f"://{user}:", password, "@")


def _secrets_in(name: str, value: str) -> Iterator[str]:
    """Yield the value if it is a credential, and each credential that is a part of it."""
    yield from KEY_SHAPES.findall(value)
    for _, password in _URL_PASSWORD.findall(value):
        yield from filter(_is_distinctive, (password, unquote(password)))
    for json_name, json_value, field_name, field_value in _FIELD.findall(value):
        part = json_value.replace("\\n", "\n") or field_value
        if is_secret(json_name or field_name, part, in_body=False):
            yield from _secrets_in(json_name or field_name, part.strip())
    if name == "PWD" or _is_path(value):
        return
    if is_secret(name, value, in_body=False):
        yield from filter(_is_distinctive, [_SCHEME.sub("", value)])
    if mentions_credential(name) and _GENERATED.search(value):
        parts = re.split(r"\s" if "\n" in value else r"[\s/:@?&\"]", value)
        candidates = parts if is_composite(value) else [_SCHEME.sub("", value)]
        yield from filter(_GENERATED.search, candidates)


def _is_path(value: str) -> bool:
    return bool(_PATH.match(value)) and not _BASE64_KEY.fullmatch(value)


def _is_distinctive(value: str) -> bool:
    """Return True if ordinary data is unlikely to hold `value` by chance."""
    is_common = value.isdigit() or not looks_random(value)
    return len(value) >= (_SHORTEST_WORD_OR_NUMBER if is_common else _SHORTEST)


def _is_short_secret(value: str) -> bool:
    """Return True for a credential that is safe to remove only beside its name."""
    is_innocent = not value or value.lower() in _SWITCHES | PLACEHOLDERS or _is_path(value)
    return not is_innocent and not _is_distinctive(value)


# The secrets of the environment, read before the user's code runs. A variable which that code sets
# is its own data, and hiding it could hide a real difference between runs. The controller and each
# worker add those of the `.env` files as they start.
ENVIRONMENT = Secrets()
learn_variables(ENVIRONMENT, os.environ.items())
