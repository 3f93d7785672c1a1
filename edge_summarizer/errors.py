"""Failures that the user can fix. The command line prints them as one line, with no traceback."""


class UserError(Exception):
    exit_code = 1


class ConfigError(UserError):
    """Starting again cannot help, so the systemd unit does not restart on this exit code (EX_CONFIG)."""

    exit_code = 78
