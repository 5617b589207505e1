"""`earmark fetch`."""

import hashlib
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from earmark.data.clips import Clip
from earmark.data.download import download
from earmark.data.readers.clip_tables import format_clips
from earmark.data.readers.published import ESC50, URBANSOUND8K, Layout
from earmark.errors import EarmarkError, unknown
from earmark.files import PathLike, exclusive, file_digest, write_file, writing
from earmark.progress import log
from earmark.tables import read_table


@dataclass(frozen=True)
class DataSet:
    """`content` fingerprints the unpacked files, since the bytes of a GitHub archive can change. `data` is DATA."""

    url: str
    licence: str
    content: Callable[[Path], str]
    expected: str
    archive_md5: str = ""
    data: str = ""


def _esc10_content(folder: Path) -> str:
    return hashlib.sha256("".join(sorted(map(file_digest, folder.glob("*/*.ogg")))).encode()).hexdigest()[:24]


def _table_with_all_clips(layout: Layout) -> Callable[[Path], str]:
    def content(folder: Path) -> str:
        whole = len(layout.read(folder).clips) == len(read_table(folder / layout.table, ["fold"]))
        return file_digest(folder / layout.table) if whole else "clips are missing"

    return content


DATA_SETS = {
    "esc10": DataSet(
        "https://github.com/karolpiczak/ESC-10/archive/553c8f1743b9dba6b282e1323c3ca8fa76923448.zip",
        "ESC-10, by Karol Piczak: CC BY 3.0.",
        _esc10_content,
        "25a5012eae6d0539a187b728",
        data="clips.csv",
    ),
    "esc50": DataSet(
        "https://github.com/karolpiczak/ESC-50/archive/33c8ce9eb2cf0b1c2f8bcf322eb349b6be34dbb6.zip",
        "ESC-50, by Karol Piczak: CC BY-NC 3.0, so not for commercial use.",
        _table_with_all_clips(ESC50),
        "ca660da60191a97de289983a",
    ),
    "urbansound8k": DataSet(
        "https://zenodo.org/records/1203745/files/UrbanSound8K.tar.gz",
        "UrbanSound8K, by Salamon, Jacoby and Bello: CC BY-NC 3.0, so not for commercial use.",
        _table_with_all_clips(URBANSOUND8K),
        "b207f7a53f9e5eb02a5dd71d",
        archive_md5="9aa69802bbf37fb986f71ec1483a196e",
    ),
}


def fetch(name: str, out: PathLike | None = None, *, url: str | None = None) -> Path:
    """Download, check and unpack a data set as the folder `out` (its name, by default). Returns its DATA path.

    `url` names a mirror of the same archive. Called again, a stopped download resumes if the server allows it.
    """
    if name not in DATA_SETS:
        raise unknown("data set", name, DATA_SETS)
    wanted, folder = DATA_SETS[name], Path(out or name)
    log.warning("%s", wanted.licence)
    with exclusive(folder), writing(folder):
        if not (folder.exists() and any(folder.iterdir())):
            _install(wanted, url or wanted.url, folder.resolve())
        elif not _is_whole(wanted, folder):
            raise EarmarkError(f"{folder} holds something other than a whole {name}. Choose another folder.")
    return folder / wanted.data


def _install(wanted: DataSet, url: str, folder: Path) -> None:
    work = folder.with_name(f"{folder.name}.download")
    archive, unpacked = work / "archive", work / "unpacked"
    shutil.rmtree(unpacked, ignore_errors=True)
    unpacked.mkdir(parents=True)
    download(url, archive)
    try:
        root = _unpack(archive, unpacked, wanted.archive_md5)
        if not _is_whole(wanted, root):
            raise ValueError("its files are not the published ones")
    except (ValueError, EOFError, zipfile.BadZipFile, tarfile.TarError, zlib.error) as error:
        shutil.rmtree(work)
        raise EarmarkError(f"The download from {url} is damaged ({error}), and was deleted. Run this again.") from error
    if wanted.data:
        write_file(root / wanted.data, format_clips(root / wanted.data, _esc10_clips(root)))
    root.replace(folder)
    shutil.rmtree(work)


def _unpack(archive: Path, folder: Path, md5: str) -> Path:
    """Return the one folder at the archive's top. Neither library lets a member land outside `folder`."""
    with archive.open("rb") as file:
        if md5 and hashlib.file_digest(file, "md5").hexdigest() != md5:
            raise ValueError("its checksum is wrong")
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as members:
            members.extractall(folder)
    else:
        with tarfile.open(archive) as tar:
            tar.extractall(folder, filter="data")
    tops = [path for path in folder.iterdir() if path.is_dir() and not path.name.startswith((".", "__"))]
    return tops[0] if len(tops) == 1 else folder


def _is_whole(wanted: DataSet, folder: Path) -> bool:
    try:
        return wanted.content(folder) == wanted.expected
    except EarmarkError:
        return False


def _esc10_clips(folder: Path) -> list[Clip]:
    """`001 - Dog bark/1-100032-A.ogg` is a dog_bark in fold 1, from recording 100032."""
    clips = []
    for path in sorted(folder.glob("*/*.ogg")):
        fold, group, _ = path.name.split("-")
        clips.append(Clip(path, path.parent.name.partition(" - ")[2].lower().replace(" ", "_"), fold, group))
    return clips
