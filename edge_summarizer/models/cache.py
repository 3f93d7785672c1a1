"""Folders of prepared files that several daemons share. An entry is either whole and intact, or absent."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

log = logging.getLogger(__name__)

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
GRAPH = "model.onnx"
TENSORS = "model.tensors"

Metadata = dict[str, Any]


def cache_root(configured: Path | None) -> Path:
    # systemd joins several CacheDirectory= folders with colons.
    from_systemd = os.environ.get("CACHE_DIRECTORY", "").split(":")[0]
    return Path(configured or from_systemd or platformdirs.user_cache_path("edge-summarizer")).absolute()


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_entry(folder: Path) -> Metadata | None:
    """What was noted when the entry was made, or None if it must be made (again)."""
    if not folder.exists():
        return None
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["version"] != FORMAT_VERSION:
            return None
        # A flipped bit in the tensors would load without complaint and spoil every feature.
        if manifest["checksums"] == _checksums(folder):
            return dict(manifest["facts"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        pass
    log.warning("The prepared model in %s is damaged", folder)
    return None


@contextmanager
def new_entry(folder: Path) -> Iterator[tuple[Path, Metadata]]:
    """Yield a draft folder and its metadata, to be filled. The caller holds the cache's lock."""
    draft = folder.parent / "draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    metadata: Metadata = {}
    try:
        yield draft, metadata
        manifest = {"version": FORMAT_VERSION, "checksums": _checksums(draft), "facts": metadata}
        (draft / MANIFEST).write_text(json.dumps(manifest, indent=2))
        for path in draft.iterdir():
            path.chmod(0o644)  # onnx writes its tensors for the owner alone
        # Running daemons keep the files they have mapped: these are unlinked, never overwritten.
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _checksums(folder: Path) -> dict[str, str]:
    return {name: checksum(folder / name) for name in (GRAPH, TENSORS)}
