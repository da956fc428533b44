"""Tells from a field's name, or from the shape of its value, that the value is a credential."""

import re

_CREDENTIAL = re.compile(
    r"(?:^|_)(?:pwd|otp|cvv|jwt|bearer|cookie)$"
    r"|(?:password|passwd|passphrase|passcode|secret|authorization|credential)s?$"
    r"|(?:api|access|secret|private|auth|client|account|app|application|subscription|license"
    r"|signing|encryption|master|session|shared|functions)_?keys?(?:_id)?$"
    r"|(?:access|refresh|id|auth|api|bearer|session|security|csrf|xsrf|private)_?token$"
    r"|(?:sess|session)id$|client_assertion$|code_verifier$"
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
_WORD = re.compile(r"\W*[^\W\d_]?[^\W\dA-Z_]{0,14}\W*")

# Keys whose issuers give them a prefix, and JSON web tokens.
KEY_SHAPES = re.compile(
    r"(?<![A-Za-z0-9])(?:sk-(?=[\w-]*\d)[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|gh[opsur]_\w{30,}"
    r"|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abprs]-[\w-]{20,}|A[KS]IA[A-Z0-9]{16}"
    r"|AIza[\w-]{35}|hf_[A-Za-z0-9]{30,}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})",
    re.ASCII,
)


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
