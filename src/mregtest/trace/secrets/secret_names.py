"""Tells from a field's name, or from the shape of its value, that the value is a credential."""

import re
from functools import lru_cache
from zlib import crc32

REDACTED = "REDACTED"

_CREDENTIAL = re.compile(
    r"(?:^|_)(?:pwd|otp|cvv|jwt|bearer|cookie)$"
    r"|(?:password|passwd|passphrase|passcode|secret|authorization|credential)s?$"
    r"|(?:api|access|secret|private|auth|client|account|app|application|subscription|license"
    r"|signing|encryption|master|session|shared|functions)_?keys?(?:_id)?$"
    r"|(?:access|refresh|id|auth|api|bearer|session|security|csrf|xsrf|private)_?token$"
    r"|(?:sess|session)id$|client_assertion$|code_verifier$"
)
# Cassettes are matched without these spellings, so only what is shown or recorded uses them.
_CREDENTIAL_FIELD = re.compile(
    r"(?:pass_?word|passwd|pass_phrase|secret_key)_?(?:\d|hash|confirm\w*|base|fallbacks)?$"
    r"|(?:^|_)(?:pw|pswd|creds)$"
    r"|(?:^|_)(?:db|database|mysql|pg|redis|smtp|mail|email|ftp|proxy|admin|root|user)_?pass$"
    r"|(?:^|_)(?:github|gh|gitlab|slack|bot|oauth|jwt|personal|deploy|vault|npm|pypi)_?token$"
)
# These also name innocent things, such as a language model's tokens.
_MAYBE_IN_BODY = re.compile(r"token$|(?:^|_)(?:auth|pass)$")
_MAYBE_IN_TRANSIT = re.compile(
    r"(?:^|_)(?:key|sig|signature|sid|session|session_id|authentication|appid)$"
)
_NEVER = re.compile(
    r"^access_control_|^sec_websocket_|idempoten|(?:^|_)(?:page|next|continuation|cursor"
    r"|pagination|sync|eos|bos|pad|stop|unk|cache|sort|partition|public)_?(?:token|key)$"
)
_MENTION = re.compile(
    r"(?:^|_)(?:secret|token|password|passwd|credential|key|pat|webhook|dsn)s?(?:_|$)"
)
_GENERATED = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?=.*[A-Za-z0-9]{8})[\w.~+/=:-]{16,}", re.ASCII)
_FOLDER = re.compile(r"/|[A-Za-z]:[/\\]")
_WORD = re.compile(r"\W*[^\W\d_]?[^\W\dA-Z_]{0,14}\W*")

# Keys whose issuers give them a prefix, and JSON web tokens.
KEY_SHAPES = re.compile(
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
    r"(?:sk-(?=[\w-]*\d)[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|gh[opsur]_\w{30,}"
    r"|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abprs]-[\w-]{20,}|A[KS]IA[A-Z0-9]{16}"
    r"|npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{50,}|whsec_\w{24,}|SG\.[\w-]{22}\.[\w-]{43}"
    r"|AIza[\w-]{35}|hf_[A-Za-z0-9]{30,}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})",
    re.ASCII,
)


@lru_cache(maxsize=4096)
def _words(name: str) -> str:
    """Return a name in snake case, whatever its style."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name)
    return re.sub(r"[^a-z0-9]+", "_", spaced.lower()).strip("_")


def names_credential(name: str) -> bool:
    """Return True if every value under this name is secret."""
    words = _words(name)
    return bool(_CREDENTIAL.search(words)) and not _NEVER.search(words)


def mentions_credential(name: str) -> bool:
    """Return True for a name such as SECRET_KEY_BASE or WEBHOOK_URL, which may hold a secret."""
    words = _words(name)
    return bool(_MENTION.search(words)) and not _NEVER.search(words)


def is_secret(name: str, value: str, *, in_body: bool) -> bool:
    """Return True if the value under this name is a credential.

    More names are suspect outside a body: in a header, a query or the environment.
    """
    words = _words(name)
    if not value or _NEVER.search(words):
        return False
    if _CREDENTIAL.search(words):
        return True
    suspect = _MAYBE_IN_BODY.search(words) or (not in_body and _MAYBE_IN_TRANSIT.search(words))
    return bool(suspect) and looks_random(value)


def looks_random(value: str) -> bool:
    """Return True if the value has six characters or more and is no ordinary word."""
    return len(value.strip()) >= 6 and not _WORD.fullmatch(value)


def is_secret_field(name: str, value: str) -> bool:
    """Return True if this text, in a field of the user's data with this name, is a credential.

    A parser's `token` and a dict's `key` are common there, so such a name needs a generated value.
    """
    if not value or not may_name_secret_field(name):
        return False
    words = _words(name)
    if names_secret_field(name):
        return not (words.endswith("pwd") and _FOLDER.match(value))
    # A digest or a UUID, which has letters of one case, is an ordinary key.
    is_ordinary_key = words.endswith("_key") and value in (value.lower(), value.upper())
    return bool(_GENERATED.fullmatch(value)) and not is_ordinary_key


@lru_cache(maxsize=4096)
def may_name_secret_field(name: str) -> bool:
    """Return True if some values in a field of the user's data with this name are secret."""
    words = _words(name)
    is_suspect = names_secret_field(name) or words.endswith("_key") or _MAYBE_IN_BODY.search(words)
    return bool(is_suspect) and not _NEVER.search(words)


@lru_cache(maxsize=4096)
def names_secret_field(name: str) -> bool:
    """Return True if every value in a field of the user's data with this name is secret."""
    return names_credential(name) or bool(_CREDENTIAL_FIELD.search(_words(name)))


def without_tokens(text: str) -> str:
    """Return the text with no token of a well-known form.

    Such a token cannot be guessed, so a short checksum is safe, and it keeps two test ids apart.
    """
    return KEY_SHAPES.sub(lambda token: f"{REDACTED}-{crc32(token[0].encode()):08x}", text)
