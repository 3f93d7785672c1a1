"""Says why a video could not be read. FFmpeg's own errors hold the whole URL, so none is passed on."""

import av

from edge_summarizer.errors import UserError
from edge_summarizer.video.address import Address

STALLED = "has stalled: no video is arriving. Check the camera and the link"
NO_VIDEO = "does not answer with video. Check the address, the port and camera.transport"
MOST_REDIRECTS = 3
# RTSP and HTTP share most of their status codes.
_REFUSALS = {
    404: "has no stream at that path. Look the path up in the camera's manual",
    429: "has too many viewers or requests (status 429). Close another viewer, or use a relay",
    453: "has too many viewers (status 453). Close another viewer, or use the substream or a relay",
    461: "does not offer this transport. Change camera.transport from tcp to udp, or the other way",
    503: "is asleep, starting or busy (status 503). A battery camera must be set to stay awake",
}


class VideoError(UserError):
    """The daemon logs it and tries again. The other commands print it and stop."""


class LoginRefusedError(VideoError):
    """Not to be tried again soon: recorders lock a host out after a few wrong logins."""


class RedirectLoopError(VideoError):
    """Not to be tried again soon either: FFmpeg goes round an RTSP loop at full speed until it times out."""

    def __init__(self, address: Address) -> None:
        super().__init__(f"{address.label} redirects again and again. Put the stream's address in camera.url")


def explain_status(status: int, address: Address) -> VideoError:
    if status not in (401, 403):
        problem = _REFUSALS.get(status, f"refused the stream with status {status}. Check the path")
        return VideoError(f"{address.label} {problem}")
    if address.login_withheld:
        return VideoError(
            f"camera.url redirects to {address.label}, which asks for a login. The password goes to no "
            "other host, and never from TLS to plain text. If you trust that address, put it in camera.url"
        )
    return LoginRefusedError(
        f"{address.label} refused the login. Check camera.username and camera.password_file; "
        "inside a URL, write % as %25"
    )


def explain(error: Exception, address: Address) -> VideoError:
    reason = getattr(error, "strerror", None)
    if address.is_file:
        reason = reason if isinstance(error, OSError) else "it is not a video, or it was cut short"
        return VideoError(f"Cannot read {address.label}: {reason}")
    if isinstance(error, ConnectionRefusedError):
        problem = "refused the connection. Check the port, and that RTSP is turned on in the camera"
    elif not reason or isinstance(error, av.ExitError | TimeoutError | av.InvalidDataError | EOFError):
        problem = NO_VIDEO
    else:
        problem = f"cannot be read: {reason}. Check the address and the network"
    return VideoError(f"{address.label} {problem}")


def mislabelled(address: Address) -> VideoError:
    return VideoError(
        f"{address.label} announces one codec and sends another. "
        "Restart the camera and its recorder, or set the stream's codec back to what it was"
    )


def unsupported_by_gpu(address: Address) -> VideoError:
    return VideoError(
        f"The GPU cannot decode {address.label}: it lacks this codec, profile or size, or is out of memory. "
        "Set camera.decoder to cpu"
    )
