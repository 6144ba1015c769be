"""What the command line says of an exception."""

import traceback

from wwblab._extras import MissingExtraError
from wwblab._text import printable
from wwblab._user_code import frames_below_ours, users_frames

_EXPECTED = (ValueError, OSError, MemoryError, MissingExtraError)
_PLUGIN_NOTE = "Raised by the method "


def explain(error: Exception) -> str | None:
    """Return the text to print, or None for a fault of ours, which deserves its whole traceback."""
    in_episode = any(note.startswith(_PLUGIN_NOTE) for note in getattr(error, "__notes__", ()))
    if in_episode:
        return _with_traceback(error, users_frames(error) or frames_below_ours(error))
    if not isinstance(error, _EXPECTED):
        return _with_traceback(error, frames) if (frames := users_frames(error)) else None
    # A message may quote a file, whose text must not reach the terminal as escapes.
    line = "error: " + "\n".join(map(printable, (str(error) or type(error).__name__).split("\n")))
    if error.__cause__ is not None:
        frames = users_frames(error.__cause__)
        if frames and frames[0].name == "<module>":  # a plug-in's module failed as it was imported
            return _traceback(frames) + line
    return line


def _with_traceback(error: Exception, frames: list[traceback.FrameSummary]) -> str:
    lines = "".join(traceback.format_exception_only(error)).splitlines()
    return _traceback(frames) + "error: " + "\n".join(map(printable, lines))


def _traceback(frames: list[traceback.FrameSummary]) -> str:
    if not frames:
        return ""
    return "Traceback (most recent call last):\n" + "".join(traceback.format_list(frames))
