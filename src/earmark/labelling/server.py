"""`earmark label`: a page on loopback."""

import logging
import os
import threading
import webbrowser
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import flask
from werkzeug.serving import make_server

from earmark.data.reader import labels_file
from earmark.errors import EarmarkError
from earmark.evaluation.checks import read_detections
from earmark.files import PathLike, exclusive
from earmark.labelling.embedded_corpus import EmbeddedCorpus, read_pile
from earmark.labelling.routes import application
from earmark.labelling.search import open_index
from earmark.labelling.session import LabellingSession
from earmark.progress import log


def label(
    data: PathLike,
    *,
    review: PathLike | None = None,
    places: bool = False,
    port: int = 0,
    round_size: int = 20,
    browser: bool = True,
    recipe: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Path:
    """Serve the labelling page until interrupted, and return the file that holds the labels.

    Every command that reads DATA reads that file with it. `review` names detections to check.
    With `places`, the folders in DATA are sites or dates, and not classes. Port 0 takes any free port.
    """
    if not 0 <= port < 2**16 or round_size < 1:
        raise EarmarkError(f"The port must be from 0 to 65535 and a round 1 clip or more, not {port} and {round_size}.")
    file = labels_file(Path(data))
    if not Path(data).exists():
        raise EarmarkError(f"{data}: no such file or folder.")
    with exclusive(file, beside=True):
        app = page_for(Path(data), review, places, round_size, recipe, settings, seed, device)
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        server = make_server("127.0.0.1", port, app, threaded=True)
        address = f"http://127.0.0.1:{server.port}/"
        log.warning("Label at %s and press Ctrl-C when done. Labels are saved in %s.", address, file)
        if browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()
    return file


def page_for(
    data: Path,
    review: PathLike | None = None,
    places: bool = False,
    round_size: int = 20,
    recipe: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
) -> flask.Flask:
    corpus = read_pile(data, None, places=places, saved=False)
    events = read_detections(Path(review)) if review else []
    own = {os.path.realpath(clip.path): clip.path for clip in corpus.clips}
    if stray := next((event for event in events if os.path.realpath(event.path) not in own), None):
        raise EarmarkError(f"{review} has events in {stray.path}, which is not in {data}.")
    events = [replace(event, path=own[os.path.realpath(event.path)]) for event in events]
    embedded = EmbeddedCorpus(corpus, recipe, settings, seed, device)
    session = LabellingSession(corpus, embedded, labels_file(data), round_size, seed)
    corpus.skipped.report()
    return application(session, partial(open_index, corpus, recipe, settings, device), events)
