"""A download that takes up where it stopped. pooch, the usual choice, starts a 6 GB file again."""

from pathlib import Path

import requests

from earmark.errors import EarmarkError
from earmark.files import writing
from earmark.progress import track

_CHUNK, _TIMEOUT = 2**18, 60


def download(url: str, file: Path) -> None:
    """Add the missing bytes to `file`. A server that cannot serve a range sends it all again."""
    have = file.stat().st_size if file.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with writing(file):
        try:
            with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT) as response:
                if have and response.status_code == requests.codes.range_not_satisfiable:
                    return
                response.raise_for_status()
                chunks = -(-int(response.headers.get("Content-Length", 0)) // _CHUNK)
                with file.open("ab" if response.status_code == requests.codes.partial else "wb") as out:
                    out.writelines(track(response.iter_content(_CHUNK), "Downloading", chunks))
        except requests.RequestException as error:
            raise EarmarkError(f"The download from {url} stopped: {error}. Run this again to resume it.") from error
