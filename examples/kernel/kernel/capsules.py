"""State that can leave the kernel and come back, sealed by an authority."""

import hmac
import json
from dataclasses import dataclass

from kernel.errors import Tampered, WrongAuthority


@dataclass(frozen=True)
class Capsule:
    authority: str
    body: str
    seal: str


@dataclass(frozen=True)
class Authority:
    name: str
    key: bytes

    def seal(self, valves: dict[str, int]) -> Capsule:
        body = json.dumps(valves, sort_keys=True)
        return Capsule(self.name, body, self._seal_of(body))

    def open(self, capsule: Capsule) -> dict[str, int]:
        if capsule.authority != self.name:
            raise WrongAuthority(capsule.authority)
        if not hmac.compare_digest(capsule.seal, self._seal_of(capsule.body)):
            raise Tampered("the seal does not match the body")
        return json.loads(capsule.body)

    def _seal_of(self, body: str) -> str:
        return hmac.new(self.key, body.encode(), "sha256").hexdigest()
