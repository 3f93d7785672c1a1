"""Dates, lengths of time and counts, as a reader says them."""

from datetime import date

KINDS = {"person": "people", "vehicle": "vehicles", "animal": "animals", "other": "others"}


def long_date(day: date) -> str:
    return f"{day:%A}, {day.day} {day:%B %Y}"


def short_date(day: date) -> str:
    return f"{day:%a} {day.day}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return " ".join([f"{hours} h"] * bool(hours) + [f"{minutes} min"] * bool(minutes))


def plural_kind(kind: str) -> str:
    return KINDS.get(kind, kind)


def singular_kind(word: str) -> str:
    """A kind that this release does not know stays as it is."""
    return next((kind for kind, plural in KINDS.items() if word.lower() in (kind, f"{kind}s", plural)), word)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else KINDS.get(noun, f'{noun}s')}"
