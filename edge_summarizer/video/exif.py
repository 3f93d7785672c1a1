"""Writes when and by which camera a picture was taken into its JPEG."""

from datetime import datetime

from PIL.ExifTags import IFD, Base
from PIL.Image import Exif

JFIF_START, EXIF_MARKER = b"\xff\xd8\xff\xe0", b"\xff\xe1"


def with_exif(jpeg: bytes, camera: str, captured: datetime) -> bytes:
    """The time is this host's local one with its offset, as photo programs expect. No pixel changes."""
    local, exif = captured.astimezone(), Exif()
    # Pillow would turn all but ASCII into question marks. Readers take these bytes as UTF-8.
    exif[Base.Model] = camera.encode()
    offset = f"{local:%z}"
    exif.get_ifd(IFD.Exif).update(
        {
            Base.DateTimeOriginal: f"{local:%Y:%m:%d %H:%M:%S}",
            Base.SubsecTimeOriginal: f"{local.microsecond // 1000:03}",
            Base.OffsetTimeOriginal: f"{offset[:3]}:{offset[3:5]}",
        }
    )
    data = exif.tobytes()
    # JFIF's segment must stay the first.
    at = 4 + int.from_bytes(jpeg[4:6]) if jpeg.startswith(JFIF_START) else 2
    return jpeg[:at] + EXIF_MARKER + (len(data) + 2).to_bytes(2) + data + jpeg[at:]
