"""What the page may ask of the server."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import flask

from earmark.audio.encode import audible
from earmark.data.clips import Clip
from earmark.errors import EarmarkError
from earmark.figures import render
from earmark.labelling import media
from earmark.labelling.index import SoundIndex
from earmark.labelling.review import review_of
from earmark.labelling.search import most_like
from earmark.labelling.session import Json, LabellingSession

_HERE = Path(__file__).parent
_HEADERS = {
    "Content-Security-Policy": "default-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_CARDS = 24


def application(
    session: LabellingSession, open_index: Callable[[], SoundIndex], events: Sequence[Clip] = ()
) -> flask.Flask:
    """`events` are detections to review."""
    app, turn = _guarded_app(), threading.Lock()
    _serve_media(app, session)
    searches = _Searches(open_index)

    @app.get("/")
    def page() -> str:
        return render(_HERE / "label.html", file=session.file.path.name, reviewing=bool(events))

    @app.get("/state")
    def state() -> Json:
        with turn:
            return session.state()

    @app.get("/recordings")
    def recordings() -> Json:
        return {"recordings": [session.as_json(Clip(file.path)) for file in session.recordings.values()]}

    @app.get("/labels")
    def labels() -> Json:
        with turn:
            return {"labels": list(map(session.as_json, session.labels()))}

    @app.get("/review")
    def review() -> Json:
        counts = Counter(event.label for event in events)
        name = flask.request.args.get("label") or min(counts, default="")
        with turn:
            own, order = [event for event in events if event.label == name], flask.request.args.get("order", "")
            shown, found = review_of(own, session.labels(), order, _CARDS)
        cards = [session.as_json(event) | {"score": event.confidence} for event in shown]
        return found | {"label": name, "classes": dict(sorted(counts.items())), "cards": cards}

    @app.post("/search")
    def search() -> Json:
        with turn:
            example, known = session.from_json(flask.request.get_json()), [c for c in session.labels() if c.is_span]
        if (index := searches.index()) is None:
            return {"indexing": True}
        matches = most_like(index, [example], _CARDS, known)
        return {
            "cards": [session.as_json(Clip(m.path, start=m.start, end=m.end)) | {"score": m.score} for m in matches]
        }

    @app.post("/<any(answer, skip, change, undo, rename, retrain):action>")
    def act(action: str) -> Json:
        sent, undo = flask.request.get_json(), None
        with turn:
            match action, sent:
                case "answer", {"clip": dict(clip), "label": str(label)}:
                    undo = session.answer(clip, label, sent.get("guess"))
                case "skip", {"clip": dict(clip)}:
                    session.offers.skip(session.from_json(clip))
                case "change", {"add": list(add), "remove": list(remove)}:
                    undo = session.change(list(map(session.from_json, add)), list(map(session.from_json, remove)))
                case "undo", {"add": list(add), "remove": list(remove)}:
                    session.rewrite(list(map(session.from_json, add)), list(map(session.from_json, remove)))
                    if clip := sent.get("clip"):
                        session.offers.bring_back(session.from_json(clip))
                case "rename", {"old": str(old), "new": str(new)}:
                    undo = session.rename(old, new)
                case "retrain", _:
                    session.offers.retrain()
                case _:
                    flask.abort(400)
            return session.state() | {"undo": undo}

    return app


def _guarded_app() -> flask.Flask:
    app = flask.Flask(__name__, static_folder=_HERE / "static")
    # Another site can point its own name at 127.0.0.1, but its requests then carry that name.
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=2**24)

    @app.before_request
    def refuse_other_sites() -> None:
        headers, own = flask.request.headers, flask.request.host_url.rstrip("/")
        if headers.get("Origin", own) != own or headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
            flask.abort(403)

    @app.after_request
    def harden(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        if flask.request.path.endswith(".js"):
            response.mimetype = "text/javascript"  # Windows may call it plain text, and modules would not run
        return response

    @app.errorhandler(EarmarkError)
    def explain(error: EarmarkError) -> tuple[Json, int]:
        return {"error": str(error)}, 409

    def malformed(_error: Exception) -> tuple[Json, int]:
        app.logger.exception("A request was refused.")
        return {"error": "The server did not understand the page. Reload it."}, 400

    for kind in (KeyError, TypeError, ValueError):
        app.register_error_handler(kind, malformed)
    return app


def _serve_media(app: flask.Flask, session: LabellingSession) -> None:
    @app.get("/<any('sound.wav', 'picture.png'):kind>")
    def stretch(kind: str) -> flask.Response:
        asked: Any = flask.request.args
        file = session.recording(asked["path"])
        samples = media.stretch(file, float(asked["start"]), float(asked["end"]))
        if kind == "picture.png":
            response = flask.Response(
                media.picture(samples, file.rate, float(asked.get("top", file.rate / 2))), mimetype="image/png"
            )
        else:
            response = flask.Response(audible(samples, file.rate, float(asked.get("speed", 1))), mimetype="audio/wav")
            response.make_conditional(flask.request, accept_ranges=True, complete_length=response.content_length)
        response.headers["Cache-Control"] = "private, max-age=60"
        return response


class _Searches:
    """Indexes the recordings in the background, from the first search on."""

    def __init__(self, open_index: Callable[[], SoundIndex]) -> None:
        self._open_index, self._done = open_index, Future[SoundIndex]()
        self._started = threading.Lock()

    def index(self) -> SoundIndex | None:
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._fill, daemon=True).start()
        return self._done.result() if self._done.done() else None

    def _fill(self) -> None:
        try:
            index = self._open_index()
            deque(index.frames(index.stretches), 0)
            self._done.set_result(index)
        except Exception as error:  # raised again for whoever asks
            self._done.set_exception(error)
