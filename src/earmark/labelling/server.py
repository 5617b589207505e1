"""`earmark label`: a page on loopback."""

import logging
import threading
import webbrowser
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import flask
import torch
from werkzeug.serving import make_server

from earmark.audio.decode import Samples
from earmark.audio.encode import wav_bytes
from earmark.audio.spectra import MelLevels, below_peak, peak_normalised
from earmark.corpus.reader import labels_file, read_corpus
from earmark.errors import EarmarkError
from earmark.figures import render, spectrogram_png
from earmark.files import PathLike, exclusive
from earmark.labelling.desk import Desk
from earmark.labelling.landscape import Landscape
from earmark.progress import log

_HERE = Path(__file__).parent
_HEADERS = {
    "Content-Security-Policy": "default-src 'self' data:; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def label(
    data: PathLike,
    *,
    port: int = 0,
    round_size: int = 20,
    browser: bool = True,
    recipe: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Path:
    """Serve the labelling page until interrupted, and return the file that holds the labels.

    Every command that reads DATA reads that file with it. Port 0 takes any free port.
    """
    if not 0 <= port < 2**16 or round_size < 1:
        raise EarmarkError(f"The port must be from 0 to 65535 and a round 1 clip or more, not {port} and {round_size}.")
    file = labels_file(Path(data))
    with exclusive(file):
        corpus = read_corpus(data)
        desk = Desk(Landscape(corpus, recipe, settings, seed, device), file, round_size, seed)
        corpus.skipped.report()
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        server = make_server("127.0.0.1", port, application(desk), threaded=True)
        address = f"http://127.0.0.1:{server.port}/"
        log.warning("Label at %s and press Ctrl-C when done. Labels are saved in %s.", address, file)
        if browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()
    return file


def application(desk: Desk) -> flask.Flask:
    app, turn = flask.Flask(__name__, static_folder=_HERE / "static"), threading.Lock()
    # Another site can point its own name at 127.0.0.1, but its requests then carry that name.
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=2**16)

    @app.before_request
    def refuse_other_sites() -> None:
        headers, own = flask.request.headers, flask.request.host_url.rstrip("/")
        if headers.get("Origin", own) != own or headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
            flask.abort(403)

    @app.after_request
    def harden(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(EarmarkError)
    def explain(error: EarmarkError) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 409

    @app.get("/")
    def page() -> str:
        return render(_HERE / "label.html", file=desk.file.name)

    @app.get("/state")
    def state() -> dict[str, Any]:
        with turn:
            return desk.state()

    @app.post("/<any(label, undo, retrain):action>")
    def act(action: str) -> dict[str, Any]:
        sent = flask.request.get_json()
        with turn:
            match action, sent:
                case "label", {"number": int(number), "label": str(text)}:
                    desk.label(number, text)
                case "undo", _:
                    desk.undo()
                case "retrain", _:
                    desk.retrain()
                case _:
                    flask.abort(400)
            return desk.state()

    def sound(number: int) -> tuple[Samples, int]:
        if number >= len(desk.sounds):
            flask.abort(404)
        return peak_normalised(torch.from_numpy(desk.sounds[number].read())).numpy() * 0.7, desk.sounds[number].rate

    @app.get("/clips/<int:number>.wav")
    def audio(number: int) -> flask.Response:
        content = wav_bytes(*sound(number))
        response = flask.Response(content, mimetype="audio/wav")
        response.make_conditional(flask.request, accept_ranges=True, complete_length=len(content))
        return response

    @app.get("/clips/<int:number>.png")
    def picture(number: int) -> flask.Response:
        samples, rate = sound(number)
        levels = MelLevels(rate, max(rate // 25, 64), max(len(samples) // 600, 16), 96)(torch.from_numpy(samples)[None])
        return flask.Response(spectrogram_png(below_peak(levels, 80)[0]), mimetype="image/png")

    return app
