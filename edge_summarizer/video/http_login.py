"""Basic and Digest logins for a camera over HTTP."""

import base64
import hashlib
import re
import secrets
from urllib.request import parse_http_list

from edge_summarizer.video.address import Address

_DIGESTS = {"MD5": "md5", "SHA-256": "sha256", "SHA-512-256": "sha512_256"}


class HttpLogin:
    """Answers the last challenge, by Digest (RFC 7616) where that is offered and else by Basic."""

    def __init__(self) -> None:
        self._digest: dict[str, str] | None = None
        self._basic = False
        self._count = 0

    def take(self, challenges: list[str]) -> None:
        self._digest, self._count = None, 0
        self._basic = any(challenge.lower().startswith("basic") for challenge in challenges)
        for challenge in challenges:
            scheme, _, rest = challenge.partition(" ")
            pairs = (item.partition("=") for item in parse_http_list(rest))
            fields = {name.strip().lower(): value.strip().strip('"') for name, _, value in pairs}
            algorithm = fields.get("algorithm", "MD5").upper().removesuffix("-SESS")
            if scheme.lower() == "digest" and algorithm in _DIGESTS:
                self._digest = fields | {"hash": _DIGESTS[algorithm]}
                return

    def authorization(self, address: Address) -> str | None:
        if not address.login:
            return None
        if self._digest:
            return self._digest_answer(self._digest, *address.login, address.target)
        return "Basic " + base64.b64encode(":".join(address.login).encode()).decode() if self._basic else None

    def _digest_answer(self, challenge: dict[str, str], user: str, password: str, target: str) -> str:
        def digest(*parts: str) -> str:
            return hashlib.new(challenge["hash"], ":".join(parts).encode()).hexdigest()

        self._count += 1
        realm, nonce, own_nonce = challenge.get("realm", ""), challenge.get("nonce", ""), secrets.token_hex(8)
        secret = digest(user, realm, password)
        if challenge.get("algorithm", "").upper().endswith("-SESS"):
            secret = digest(secret, nonce, own_nonce)
        counted = [f"{self._count:08x}", own_nonce, "auth"] if "qop" in challenge else []
        response = digest(secret, nonce, *counted, digest("GET", target))
        quoted = {"username": user, "realm": realm, "nonce": nonce, "uri": target, "response": response}
        if "opaque" in challenge:
            quoted["opaque"] = challenge["opaque"]
        fields = [name + '="' + re.sub(r'(["\\])', r"\\\1", value) + '"' for name, value in quoted.items()]
        if "algorithm" in challenge:
            fields.append(f"algorithm={challenge['algorithm']}")
        if counted:
            fields.append(f'qop=auth, nc={counted[0]}, cnonce="{own_nonce}"')
        return "Digest " + ", ".join(fields)
