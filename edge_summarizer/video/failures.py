"""Says why a video could not be read. FFmpeg's own errors hold the whole URL, so none is passed on."""

import av

from edge_summarizer.errors import UserError
from edge_summarizer.video.address import Address


class VideoError(UserError):
    """The daemon logs it and tries again. The other commands print it and stop."""


def explain(error: av.FFmpegError, address: Address, *, streaming: bool) -> VideoError:
    if address.is_file:
        reason = error.strerror if isinstance(error, OSError) else "it is not a video, or it was cut short"
        return VideoError(f"Cannot read {address.label}: {reason}")
    return VideoError(f"{address.label} {_camera_problem(error, streaming)}")


def _camera_problem(error: av.FFmpegError, streaming: bool) -> str:
    match error:
        case av.HTTPUnauthorizedError() | av.HTTPForbiddenError():
            return (
                "refused the login. Check camera.username and camera.password_file; "
                "inside a URL, write % as %25"
            )
        case av.HTTPNotFoundError():
            return "has no stream at that path. Look the path up in the camera's manual"
        case ConnectionRefusedError():
            return "refused the connection. Check the port, and that RTSP is turned on in the camera"
        case av.ExitError() | TimeoutError() if streaming:
            return "has stalled: no video is arriving. Check the camera and the link"
        case av.ExitError() | TimeoutError() | av.InvalidDataError():
            return "does not answer with video. Check the address, the port and camera.transport"
    return f"cannot be read: {error.strerror}. Check the address and the network"
