"""One reader for each format of labels. A file's content says which it is."""

from dataclasses import replace
from pathlib import Path

from earmark.data.readers.cells import Labels
from earmark.data.readers.clip_tables import read_clip_table
from earmark.data.readers.finder import Finder
from earmark.data.readers.raven import read_raven
from earmark.data.readers.textgrid import read_textgrid
from earmark.data.readers.tracks import read_track
from earmark.outputs import is_own
from earmark.tables import NoHeader

SUFFIXES = {".txt", ".csv", ".tsv", ".lab", ".textgrid"}


def read_labels(file: Path, finder: Finder | None = None) -> Labels:
    """Raises `NoHeader` if the file is of no known kind."""
    found = _read(file, finder or Finder(file.parent))
    # An Audacity track has no room for a score, so earmark knows its own by their content.
    by_machine = found.by_machine or ".birdnet." in file.name.lower() or (not found.names_files and is_own(file))
    return replace(found, clips=[replace(clip, source=file) for clip in found.clips], by_machine=by_machine)


def _read(file: Path, finder: Finder) -> Labels:
    if file.suffix.lower() == ".textgrid":
        return read_textgrid(file, finder)
    for reader in (read_raven, read_clip_table, read_track):
        try:
            return reader(file, finder)
        except NoHeader:
            continue
    raise NoHeader(f"{file} needs a header row with the columns path and label. Save it as CSV.")
