"""A visit's page, and the visits that look like it."""

from edge_summarizer.errors import UserError
from edge_summarizer.review.cameras import read_site
from edge_summarizer.review.routes.context import served_folders, show
from edge_summarizer.review.routes.links import Links
from edge_summarizer.review.routes.parameters import wanted_visit
from edge_summarizer.review.routes.updates import current_stamp
from edge_summarizer.review.stays import Stays
from edge_summarizer.review.video import why_no_video
from edge_summarizer.review.visit import similar_visits
from edge_summarizer.store.catalog import keeping_indexes_open


@keeping_indexes_open()
def visit(series: str, subject: int) -> str:
    stamp, visit = current_stamp(), wanted_visit(series, subject)
    return show(
        "visit.html",
        links=Links(served_folders(), visit.day),
        stamp=stamp,
        visit=visit,
        stays=Stays(visit.matches[:1]),
        no_video=why_no_video(visit),
    )


def similar(series: str, subject: int) -> str:
    visit = wanted_visit(series, subject)
    try:
        found, problem = similar_visits(read_site(served_folders())[0], visit), ""
    except UserError as error:
        found, problem = [], f"{str(error).rstrip('.')}."
    links = Links(served_folders(), visit.day)
    return show("similar.html", links=links, visit=visit, found=found, problem=problem)
