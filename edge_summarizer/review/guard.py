"""Who may see the page."""

import hmac
import re

from flask import Response, request

from edge_summarizer.addresses import is_loopback

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; img-src 'self'; style-src 'self'; script-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    # Another site's page may not even embed a picture.
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def refusal(password: str | None) -> Response | None:
    """With a password, any host name will do: a browser sends it only to the name it was typed for."""
    if password:
        given = request.authorization.password if request.authorization else None
        if hmac.compare_digest((given or "").encode(), password.encode()):
            return None
        challenge = {"WWW-Authenticate": 'Basic realm="edge-summarizer", charset="UTF-8"'}
        return Response("Enter the password, with any user name.\n", 401, challenge, "text/plain")
    # A hostile site can point its own name at 127.0.0.1, but cannot hide that name from us.
    host = re.sub(r":\d+$", "", request.headers.get("Host", "")).lower()
    if host == "localhost" or is_loopback(host):
        return None
    return Response(
        "Open this page as localhost, or start view with --password-file.\n", 403, None, "text/plain"
    )


def add_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
