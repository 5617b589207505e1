"""A download that takes up where it stopped. pooch, the usual choice, starts a 6 GB file again."""

from importlib.metadata import version
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter, Retry

from earmark.errors import EarmarkError
from earmark.files import writing
from earmark.progress import track

_CHUNK, _TIMEOUT, _TRIES = 2**18, 60, 5


def download(url: str, file: Path) -> None:
    """Add the missing bytes to `file`. A server with no ranges sends it all again; a busy one is waited for."""
    have = file.stat().st_size if file.exists() else 0
    headers = {"User-Agent": f"earmark/{version('earmark')}", "Accept-Encoding": "identity"}
    headers |= {"Range": f"bytes={have}-"} if have else {}
    patience = Retry(total=_TRIES, connect=0, read=0, status_forcelist=(429, 503), backoff_factor=1)
    resumes = False
    with writing(file), requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=patience))
        try:
            with session.get(url, headers=headers, stream=True, timeout=_TIMEOUT) as response:
                if have and response.status_code == requests.codes.range_not_satisfiable:
                    return
                response.raise_for_status()
                is_partial = response.status_code == requests.codes.partial
                resumes = is_partial or response.headers.get("Accept-Ranges") == "bytes"
                chunks = -(-int(response.headers.get("Content-Length", 0)) // _CHUNK)
                with file.open("ab" if is_partial else "wb") as out:
                    out.writelines(track(response.iter_content(_CHUNK), "Downloading", chunks))
        except requests.RequestException as error:
            then = "resume it" if resumes else "start afresh"
            raise EarmarkError(f"The download from {url} stopped: {error}. Run this again to {then}.") from error
