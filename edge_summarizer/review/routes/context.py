"""What every route needs: the folders that `view` was given, and a way to draw a page."""

from pathlib import Path

from flask import current_app, url_for

from edge_summarizer.review.render import render


def served_folders() -> list[Path]:
    folders: list[Path] = current_app.config["FOLDERS"]
    return folders


def form_key() -> str | None:
    """The secret in each form that changes something. None without `--allow-changes`."""
    key: str | None = current_app.config["FORM_KEY"]
    return key


def show(template: str, **values: object) -> str:
    return render(template, url_for=url_for, form_key=form_key(), **values)


def show_notice(headline: str, detail: str | None) -> str:
    return show("notice.html", headline=headline, detail=detail)
