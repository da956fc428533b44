"""Converts between vcrpy's requests and responses and those of `exchanges`."""

import gzip
import re
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from mregtest._errors import UsageError
from mregtest.cassettes.exchanges import HttpRequest, HttpResponse, bytes_of, is_binary, text_of

_DECOMPRESSORS = {
    "br": ("brotli", "brotlicffi"),
    "zstd": ("compression.zstd", "backports.zstd", "zstandard"),
}
_ABOUT_THE_TRANSFER = frozenset({"content-encoding", "transfer-encoding"})
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
_BOUNDARY = re.compile(r'boundary="?([^";]+)')


def _text(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def header_pairs(headers: Mapping[Any, Any]) -> list[tuple[str, str]]:
    return [
        (_text(name), _text(value))
        for name, values in headers.items()
        for value in (values if isinstance(values, list | tuple) else [values])
    ]


def _joined(body: Any) -> bytes:
    """Return the bytes of a body that is text, bytes, a file or an iterable of those."""
    if hasattr(body, "read"):
        body = body.read()
    if isinstance(body, str):
        return bytes_of(body)
    try:
        return bytes(memoryview(body))
    except TypeError:
        return b"".join(map(_joined, body or ()))


def _decompressors(coding: str) -> list[Callable[[bytes], bytes]]:
    """Return the installed functions that may undo this Content-Encoding."""
    if coding in ("gzip", "x-gzip"):
        return [gzip.decompress]
    if coding == "deflate":
        return [zlib.decompress, lambda data: zlib.decompress(data, -zlib.MAX_WBITS)]
    found = []
    for module in _DECOMPRESSORS.get(coding, ()):
        with suppress(ImportError):
            found.append(import_module(module).decompress)
    return found


def _decompressed(data: bytes, coding: str) -> bytes:
    decompressors = _decompressors(coding)
    for decompress in decompressors:
        with suppress(Exception):  # Each library has errors of its own.
            return decompress(data)
    if not decompressors and coding not in ("", "identity") and is_binary(text_of(data)):
        raise UsageError(
            f"a body is encoded as {coding!r}, so it cannot be searched for secrets. "
            "Send `Accept-Encoding: gzip`."
        )
    return data  # Some clients have decompressed it already.


def _plain_body(body: Any, headers: list[tuple[str, str]]) -> str:
    data = _joined(body)
    codings = ",".join(value for name, value in headers if name.lower() == "content-encoding")
    for coding in reversed(codings.lower().split(",")):
        data = _decompressed(data, coding.strip())
    return text_of(data)


def request_from_vcr(vcr_request: Any) -> HttpRequest:
    """Convert a request of vcrpy.

    What clients choose freely is made uniform: the order of parameters and the multipart boundary.
    """
    headers = header_pairs(vcr_request.headers)
    body = _plain_body(vcr_request.body, headers)
    kind = next((value for name, value in headers if name.lower() == "content-type"), "")
    if boundary := _BOUNDARY.search(kind):
        body = body.replace(f"--{boundary[1]}", "--boundary")
    parts = urlsplit(vcr_request.uri)
    parameters = filter(None, parts.query.split("&"))
    query = sorted(parameters, key=lambda parameter: parameter.partition("=")[0])
    url = parts._replace(
        netloc=parts.netloc.removesuffix(_DEFAULT_PORTS.get(parts.scheme, "")),
        path=parts.path or "/",
        query="&".join(query),
        fragment="",
    )
    return HttpRequest(vcr_request.method.upper(), url.geturl(), body)


def response_from_vcr(vcr_response: Mapping[str, Any]) -> HttpResponse:
    """Convert a response of vcrpy, and decompress its body."""
    headers = header_pairs(vcr_response["headers"])
    body = _plain_body(vcr_response["body"]["string"], headers)
    kept = tuple(header for header in headers if header[0].lower() not in _ABOUT_THE_TRANSFER)
    return HttpResponse(
        vcr_response["status"]["code"], vcr_response["status"]["message"] or "", kept, body
    )


def response_for_vcr(response: HttpResponse) -> dict[str, Any]:
    """Return the response in the form that vcrpy plays."""
    body = bytes_of(response.body)
    headers: dict[str, list[str]] = {}
    for name, value in response.headers:
        # Redaction changes the length of a body. The response to HEAD has a length but no body.
        stale = body and name.lower() == "content-length"
        headers.setdefault(name, []).append(str(len(body)) if stale else value)
    return {
        "status": {"code": response.status, "message": response.reason},
        "headers": headers,
        "body": {"string": body},
    }
