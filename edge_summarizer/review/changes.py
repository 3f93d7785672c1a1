"""What the page can do with `view --allow-changes`: mark, forget, export, arm, and take a snapshot."""

import base64
import hmac
import secrets
import tempfile
from collections.abc import Sequence
from pathlib import Path

from flask import Flask, Response, abort, redirect, request, send_file, url_for
from werkzeug.wrappers import Response as Redirect

from edge_summarizer.errors import UserError
from edge_summarizer.review.cameras import find_cameras, read_site
from edge_summarizer.review.commands import CommandFailed, run_command
from edge_summarizer.review.export import gather, write_zip
from edge_summarizer.review.links import Links, folder_key, wanted_cameras
from edge_summarizer.review.modes import is_of_notify
from edge_summarizer.review.render import render
from edge_summarizer.review.snapshot import fetch_snapshot
from edge_summarizer.review.times import parse_stretch
from edge_summarizer.review.visit import find_visit
from edge_summarizer.review.words import KINDS
from edge_summarizer.store.index import INDEX_NAME

MARK_OPTIONS = {each: f"--{each}" for each in ("matters", "wrong", "undo")} | {
    each: f"--kind={each}" for each in KINDS
}


class Changes:
    """Each is a POST that must bring `form_key`, which another site's page cannot know."""

    def __init__(self, app: Flask, folders: Sequence[Path], is_allowed: bool) -> None:
        self._folders = folders
        self.form_key = secrets.token_urlsafe(24) if is_allowed else None
        app.add_url_rule("/export", view_func=self.export, methods=["POST"])
        app.add_url_rule("/snapshot", view_func=self.snapshot, methods=["POST"])
        app.add_url_rule("/arm/<site>", view_func=self.arm, methods=["POST"])
        visit = f"<series>/<int(max={2**53}):subject>"
        app.add_url_rule(f"/forget/{visit}", view_func=self.forget, methods=["POST"])
        app.add_url_rule(f"/mark/{visit}", view_func=self.mark, methods=["POST"])

    def forget(self, series: str, subject: int) -> str:
        """From every folder of the page that has the series, and from the alerts that wait to be sent."""
        self._check_request()
        folders = {each.folder.absolute() for each in read_site(self._folders)[0] if series in each.series}
        if not folders:
            abort(404, "This visit is not kept here.")
        folders |= {
            each.absolute() for each in self._folders if is_of_notify(each) and (each / INDEX_NAME).exists()
        }
        output = run_command("forget", *sorted(folders), "--series", series, "--subject", subject, "--yes")
        return render("done.html", url_for=url_for, headline=f"Subject {subject} is forgotten", output=output)

    def mark(self, series: str, subject: int) -> str:
        self._check_request()
        visit = find_visit(read_site(self._folders)[0], series, subject)
        if not (visit and visit.own_folder):
            abort(404, "This page does not have the visit in its camera's own folder.")
        option = MARK_OPTIONS.get(request.form.get("mark", "")) or abort(400, "Choose a mark.")
        output = run_command(
            "mark", visit.own_folder.absolute(), "--series", series, "--subject", subject, option
        )
        visit_url = Links(self._folders).visit(series, subject)
        return render("done.html", url_for=url_for, headline="Done", output=output, visit_url=visit_url)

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

    def arm(self, site: str) -> Redirect:
        self._check_request()
        folders = [each for each in self._folders if folder_key(each) == site and is_of_notify(each)]
        if not folders:
            abort(404, "This page does not have the folder of that site's notify.")
        mode, length = request.form.get("mode", ""), request.form.get("for")
        options = [f"--state-dir={folders[0].absolute()}", *[f"--for={length}"] * bool(length)]
        run_command("arm", *options, "--", mode)
        return redirect(Links(self._folders).page(day=request.args.get("day")), 303)

    def snapshot(self) -> str:
        """It is stored nowhere, so the page itself holds the picture."""
        self._check_request()
        cameras = wanted_cameras(read_site(self._folders)[0]) or abort(404, "There is no such camera.")
        try:
            snapshot, jpeg = fetch_snapshot(cameras[0].folder)
        except UserError as error:
            raise CommandFailed(str(error)) from None
        return render(
            "snapshot.html",
            url_for=url_for,
            links=Links(self._folders),
            form_key=self.form_key,
            camera=cameras[0],
            snapshot=snapshot,
            jpeg=base64.b64encode(jpeg).decode(),
        )

    def _check_request(self) -> None:
        if self.form_key is None:
            abort(403, "This page only reads. Start view with --allow-changes.")
        if not hmac.compare_digest(request.form.get("key", "").encode(), self.form_key.encode()):
            abort(
                403, "This did not come from the page, or view was restarted since. Reload it, and try again."
            )
