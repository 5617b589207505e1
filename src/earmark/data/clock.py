"""When and where a recording was made."""

import re
from datetime import UTC, datetime
from pathlib import Path

from earmark.audio.riff import guano

# AudioMoth: 20240501_053000.WAV. Song Meter: SITE_20240501_053000.wav, or with $ or _0+1_ in it.
_IN_NAME = re.compile(r"(?<!\d)((?:19|20)\d\d)-?(\d\d)-?(\d\d)[_$T -]?(\d\d)[-_.:]?(\d\d)[-_.:]?(\d\d)(?!\d)")
_OLD_AUDIOMOTH = re.compile(r"[56][0-9A-F]{7}")
DATE_FOLDER = r"(19|20)\d\d[ _.-]?[01]\d([ _.-]?[0-3]\d([ _T-][\d_-]+)?)?"


def started_at(path: Path) -> datetime | None:
    """By the recorder's own clock, with no change of time zone: from GUANO, or else from the file's name."""
    try:
        return datetime.fromisoformat(guano(path)["Timestamp"]).replace(tzinfo=None)
    except (KeyError, ValueError, OSError):
        pass
    if _OLD_AUDIOMOTH.fullmatch(path.stem) and path.suffix == ".WAV":
        return datetime.fromtimestamp(int(path.stem, 16), UTC).replace(tzinfo=None)
    try:
        return datetime(*map(int, found.groups())) if (found := _IN_NAME.search(path.stem)) else None  # type: ignore[arg-type]
    except ValueError:
        return None


def site_of(path: Path, root: Path) -> str:
    """Its folders below `root`, less those that are dates or a recorder's own `Data`."""

    def places(folder: Path) -> list[str]:
        return [part for part in folder.parts if part.casefold() != "data" and not re.fullmatch(DATE_FOLDER, part)]

    return "/".join(places(path.parent.relative_to(root))) or "".join(places(root)[-1:])
