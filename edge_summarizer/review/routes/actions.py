"""What the page can do with `view --allow-changes`: mark, forget, export, arm, and take a snapshot."""

import hmac

from flask import Response, abort, redirect, request
from pydantic import ValidationError
from werkzeug.wrappers import Response as Redirect

from edge_summarizer.errors import UserError
from edge_summarizer.review.cameras import find_cameras, read_site
from edge_summarizer.review.commands import CommandFailed
from edge_summarizer.review.control import ArmRequest, ForgetRequest, MarkRequest, ask_owner, carry_out
from edge_summarizer.review.export import gather, stream_zip
from edge_summarizer.review.modes import is_of_notify
from edge_summarizer.review.routes.context import form_key, served_folders, show
from edge_summarizer.review.routes.links import Links, folder_key
from edge_summarizer.review.routes.parameters import wanted_cameras
from edge_summarizer.review.snapshot import fetch_snapshot
from edge_summarizer.review.times import parse_stretch
from edge_summarizer.review.visit import find_visit


def forget(series: str, subject: int) -> str:
    """From every folder of the page that has the series, and from the alerts that wait to be sent."""
    _check_request()
    # One by one, since the site leaves out the copies that `notify` keeps.
    cameras = (camera for folder in served_folders() for camera in read_site([folder])[0])
    folders = {each.folder for each in cameras if series in each.series}
    if not folders:
        abort(404, "This visit is not kept here.")
    forgetting, of_notify = ForgetRequest(series=series, subject=subject), set(filter(is_of_notify, folders))
    # Daemons come first, so that one's refusal leaves the copies alone too.
    answers = {folder: ask_owner(forgetting, folder) for folder in sorted(folders - of_notify)}
    output = "".join(filter(None, answers.values()))
    if unserved := [folder for folder, answer in answers.items() if answer is None]:
        output += forgetting.run(*unserved)
    output += "".join(carry_out(forgetting, folder) for folder in sorted(of_notify))
    return show("done.html", headline=f"Subject {subject} is forgotten", output=output)


def mark(series: str, subject: int) -> str:
    _check_request()
    visit = find_visit(read_site(served_folders())[0], series, subject)
    if not (visit and visit.own_folder):
        abort(404, "This page does not have the visit in its camera's own folder.")
    try:
        marking = MarkRequest.model_validate(
            {"series": series, "subject": subject, "mark": request.form.get("mark")}
        )
    except ValidationError:
        abort(400, "Choose a mark.")
    output = carry_out(marking, visit.own_folder)
    visit_url = Links(served_folders()).visit(series, subject)
    return show("done.html", headline="Done", output=output, visit_url=visit_url)


def export() -> Response:
    _check_request()
    try:
        since, until = parse_stretch(request.form.get("since", ""), request.form.get("until", ""))
        incident = gather(find_cameras(served_folders(), request.form.get("camera") or None), since, until)
    except UserError as error:
        abort(400, str(error))
    name = f"export_{since:%Y-%m-%d_%H-%M-%S}.zip"
    headers = {"Content-Disposition": f"attachment; filename={name}"}
    return Response(stream_zip(incident), headers=headers, mimetype="application/zip")


def arm(site: str) -> Redirect:
    _check_request()
    folders = [each for each in served_folders() if folder_key(each) == site and is_of_notify(each)]
    if not folders:
        abort(404, "This page does not have the folder of that site's notify.")
    carry_out(ArmRequest(mode=request.form.get("mode", ""), length=request.form.get("for", "")), folders[0])
    return redirect(Links(served_folders()).page(day=request.args.get("day")), 303)


def snapshot() -> str:
    """It is stored nowhere, so the page itself holds the picture."""
    _check_request()
    cameras = wanted_cameras(read_site(served_folders())[0]) or abort(404, "There is no such camera.")
    try:
        snapshot, jpeg = fetch_snapshot(cameras[0].folder)
    except UserError as error:
        raise CommandFailed(str(error)) from None
    return show(
        "snapshot.html",
        links=Links(served_folders()),
        camera=cameras[0],
        snapshot=snapshot,
        jpeg=jpeg,
    )


def _check_request() -> None:
    """Each action is a POST that must bring the form key, which another site's page cannot know."""
    if (key := form_key()) is None:
        abort(403, "This page only reads. Start view with --allow-changes.")
    if not hmac.compare_digest(request.form.get("key", "").encode(), key.encode()):
        abort(403, "This did not come from the page, or view was restarted since. Reload it, and try again.")
