"""What the page can do with `view --allow-changes`: forget a visit, and export a stretch of time."""

import hmac
import secrets
import tempfile
from collections.abc import Sequence
from pathlib import Path

from flask import Flask, Response, abort, request, send_file, url_for

from edge_summarizer.errors import UserError
from edge_summarizer.review.cameras import find_cameras, read_site
from edge_summarizer.review.commands import run_command
from edge_summarizer.review.export import gather, write_zip
from edge_summarizer.review.render import render
from edge_summarizer.review.times import parse_stretch


class Changes:
    """Each is a POST that must bring `form_key`, which another site's page cannot know."""

    def __init__(self, app: Flask, folders: Sequence[Path], is_allowed: bool) -> None:
        self._folders = folders
        self.form_key = secrets.token_urlsafe(24) if is_allowed else None
        app.add_url_rule("/export", view_func=self.export, methods=["POST"])
        app.add_url_rule(
            f"/forget/<series>/<int(max={2**53}):subject>", view_func=self.forget, methods=["POST"]
        )

    def forget(self, series: str, subject: int) -> str:
        """From every folder of the page that has the series."""
        self._check_request()
        folders = {each.folder.absolute() for each in read_site(self._folders)[0] if series in each.series}
        if not folders:
            abort(404, "This visit is not kept here.")
        output = run_command("forget", *sorted(folders), "--series", series, "--subject", subject, "--yes")
        return render("done.html", url_for=url_for, headline=f"Subject {subject} is forgotten", output=output)

    def export(self) -> Response:
        self._check_request()
        try:
            since, until = parse_stretch(request.form.get("since", ""), request.form.get("until", ""))
            incident = gather(find_cameras(self._folders, request.form.get("camera") or None), since, until)
        except UserError as error:
            abort(400, str(error))
        file = tempfile.TemporaryFile()  # noqa: SIM115  (the response closes it)
        write_zip(incident, file)
        file.seek(0)
        response = send_file(file, "application/zip", True, f"export_{since:%Y-%m-%d_%H-%M-%S}.zip")
        response.headers["Cache-Control"] = "no-store"
        return response

    def _check_request(self) -> None:
        if self.form_key is None:
            abort(403, "This page only reads. Start view with --allow-changes.")
        if not hmac.compare_digest(request.form.get("key", "").encode(), self.form_key.encode()):
            abort(
                403, "This did not come from the page, or view was restarted since. Reload it, and try again."
            )
