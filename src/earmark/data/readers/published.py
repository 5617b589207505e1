"""ESC-50 and UrbanSound8K, in their publishers' layouts."""

from dataclasses import dataclass
from pathlib import Path

from earmark.data.clips import Clip, Corpus, tidy_label
from earmark.progress import log
from earmark.tables import read_table


@dataclass(frozen=True)
class Layout:
    name: str
    table: str
    audio: str
    file_column: str
    label_column: str
    group_column: str

    def read(self, folder: Path) -> Corpus:
        rows = read_table(folder / self.table, [self.file_column, self.label_column, "fold"])
        clips = [
            Clip(
                folder / self.audio.format(fold=row["fold"]) / row[self.file_column],
                tidy_label(row[self.label_column]),
                row["fold"],
                row[self.group_column],
            )
            for row in rows
        ]
        present = [clip for clip in clips if clip.path.exists()]
        if len(present) < len(clips):
            log.warning("%s holds %d of the %d clips that %s lists.", folder, len(present), len(clips), self.table)
        return Corpus(folder, present, self.name)


ESC50 = Layout("esc50", "meta/esc50.csv", "audio", "filename", "category", "src_file")
URBANSOUND8K = Layout(
    "urbansound8k", "metadata/UrbanSound8K.csv", "audio/fold{fold}", "slice_file_name", "class", "fsID"
)
LAYOUTS = (ESC50, URBANSOUND8K)
