"""Who may see the review page: whoever has the link that `view` printed, or the password."""

import hmac
import math
import re
import secrets
import threading
import time
from collections.abc import Callable

from flask import Flask, Response, after_this_request, request

from edge_summarizer.addresses import is_loopback
from edge_summarizer.review.render import render

FREE_ATTEMPTS = 3
LONGEST_WAIT_SECONDS = 60
FORGET_AFTER_SECONDS = 900
MAX_ADDRESSES = 16
COOKIE_DAYS = 30


class Throttle:
    """After a few wrong passwords, an address has to wait, twice as long each time."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._failures: dict[str, tuple[int, float]] = {}

    def attempt(self, address: str, is_right: bool) -> float:
        """Returns how long is left to wait. Until then no password counts, or guessing could go on."""
        with self._lock:
            now_seconds = self._clock()
            self._failures = {
                key: each
                for key, each in self._failures.items()
                if now_seconds - each[1] < FORGET_AFTER_SECONDS
            }
            # One host can have any number of addresses, so the latecomers share one count.
            key = address if address in self._failures or len(self._failures) < MAX_ADDRESSES else "others"
            count, last_seconds = self._failures.get(key, (0, now_seconds))
            wait_seconds = (
                min(LONGEST_WAIT_SECONDS, 1 << (count - FREE_ATTEMPTS)) if count >= FREE_ATTEMPTS else 0
            )
            if now_seconds < last_seconds + wait_seconds:
                return last_seconds + wait_seconds - now_seconds
            if not is_right:
                self._failures[key] = (count + 1, now_seconds)
            return 0


class Guard:
    """Stands before every route. Without a password it asks for the token, which is new at each start."""

    def __init__(self, app: Flask, password: str | None, throttle: Throttle | None = None) -> None:
        self.token = secrets.token_urlsafe(24)
        self._password, self._throttle = password, throttle or Throttle()
        app.before_request(self._check_password if password else self._check_token)

    def _check_token(self) -> Response | None:
        # A hostile site can point its own name at 127.0.0.1, but cannot hide that name from us.
        host = re.sub(r":\d+$", "", request.headers.get("Host", "")).lower()
        if host != "localhost" and not is_loopback(host):
            return _refusal(403, "Open this page as localhost", "Or start view with --password-file.")
        if _is_same(request.args.get("token"), self.token):
            after_this_request(self._remember)
        elif not self._is_remembered():
            detail = "It ends in a token, which is new each time that view starts."
            return _refusal(403, "Open the link that view printed", detail)
        return None

    def _check_password(self) -> Response | None:
        """Any host name will do: a browser sends a password only to the name that it was typed for."""
        if login := request.authorization:
            is_right = _is_same(login.password, self._password or "")
            # Somebody's guesses must not shut out a browser that is logged in.
            if is_right and self._is_remembered():
                return None
            if wait_seconds := math.ceil(self._throttle.attempt(request.remote_addr or "", is_right)):
                refusal = _refusal(429, "Too many wrong passwords", f"Try again in {wait_seconds} s.")
                refusal.headers["Retry-After"] = str(wait_seconds)
                return refusal
            if is_right:
                after_this_request(self._remember)
                return None
        refusal = _refusal(401, "Enter the password", "Reload this page, and log in with any user name.")
        # An open page tells of a changed password itself, where a dialog would come out of nowhere.
        if not (login and "X-Background" in request.headers):
            refusal.headers["WWW-Authenticate"] = 'Basic realm="edge-summarizer", charset="UTF-8"'
        return refusal

    def _is_remembered(self) -> bool:
        return _is_same(request.cookies.get(_cookie_name()), self.token)

    def _remember(self, response: Response) -> Response:
        # With "Lax", a link from another site brings the cookie, but a form or an embedded picture does not.
        response.set_cookie(_cookie_name(), self.token, COOKIE_DAYS * 86400, httponly=True, samesite="Lax")
        return response


def _cookie_name() -> str:
    """A browser shares cookies between the ports of a host, and each may be a tunnel to another site."""
    return "edge-summarizer-" + re.sub(r"\W", "-", request.host)


def _is_same(given: str | None, secret: str) -> bool:
    return hmac.compare_digest((given or "").encode(), secret.encode())


def _refusal(status: int, headline: str, detail: str) -> Response:
    return Response(render("refusal.html", headline=headline, detail=detail), status)
