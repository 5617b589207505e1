import hashlib
import io
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from helpers import real_data

import earmark
from earmark import EarmarkError
from earmark.data.fetching import DATA_SETS
from earmark.data.reader import read_corpus
from earmark.files import file_digest

TABLE = b"slice_file_name,fsID,fold,class\na.wav,1,1,dog\n"


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.ranges else 0
        server.starts.append(start)
        server.agent, is_busy, server.busy = self.headers["User-Agent"], server.busy, False
        self.send_response(429 if is_busy else 206 if start else 200)
        self.send_header(*("Retry-After", "1") if is_busy else ("Accept-Ranges", "bytes" if server.ranges else "none"))
        self.send_header("Content-Length", len(server.content) - start)
        self.end_headers()
        self.wfile.write(server.content[start : server.stop_at])

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror():
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.url, server.starts, server.stop_at, server.ranges = (
            f"http://127.0.0.1:{server.server_port}/a",
            [],
            None,
            True,
        )
        server.busy = False
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
        yield server
        server.shutdown()


def serve_urban(mirror, monkeypatch, **more):
    members = {"U/metadata/UrbanSound8K.csv": TABLE, "U/audio/fold1/a.wav": bytes(10**6)} | more
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as tar:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    mirror.content = out.getvalue()
    sums = {"archive_md5": hashlib.md5(mirror.content).hexdigest(), "expected": hashlib.sha256(TABLE).hexdigest()[:24]}
    monkeypatch.setitem(DATA_SETS, "urbansound8k", replace(DATA_SETS["urbansound8k"], url=mirror.url, **sums))


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_resumes(mirror, monkeypatch, tmp_path, caplog, ranges):
    serve_urban(mirror, monkeypatch)
    mirror.stop_at, mirror.ranges = 600_000, ranges
    with pytest.raises(EarmarkError, match="again to resume" if ranges else "again to start afresh"):
        earmark.fetch("urbansound8k", tmp_path / "u")
    mirror.stop_at = None
    for _ in range(2):
        assert [clip.label for clip in read_corpus(earmark.fetch("urbansound8k", tmp_path / "u")).clips] == ["dog"]
    assert len(mirror.starts) == 2 and (mirror.starts[1] > 0) == ranges and "CC BY-NC" in caplog.text
    assert list(tmp_path.iterdir()) == [tmp_path / "u"]


def test_a_busy_server_is_waited_for_and_told_who_asks(mirror, monkeypatch, tmp_path):
    serve_urban(mirror, monkeypatch)
    mirror.busy, waits = True, []
    monkeypatch.setattr("time.sleep", waits.append)
    earmark.fetch("urbansound8k", tmp_path / "u")
    assert waits == [1] and mirror.agent == f"earmark/{earmark.__version__}"


@pytest.mark.parametrize("fault", ["changed", "escapes"])
def test_a_bad_archive_leaves_nothing(mirror, monkeypatch, tmp_path, fault):
    serve_urban(mirror, monkeypatch, **{"../../escaped": b"x"} if fault == "escapes" else {})
    if fault == "changed":
        mirror.content = mirror.content.replace(b"dog", b"cat")
    with pytest.raises(EarmarkError, match="damaged"):
        earmark.fetch("urbansound8k", tmp_path / "u")
    assert not list(tmp_path.iterdir())


def test_the_real_esc10_passes_its_check_and_gets_its_table(mirror, tmp_path):
    source = real_data("esc10")
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for path in source.glob("audio/*/*.ogg"):
            archive.write(path, f"ESC-10-commit/{path.parent.name}/{path.name}")
        archive.writestr("../../escaped", "x")
    mirror.content = out.getvalue()
    ours, published = (
        read_corpus(data).clips
        for data in (earmark.fetch("esc10", tmp_path / "e", url=mirror.url), source / "clips.csv")
    )
    assert {(c.path.name, c.label, c.fold, c.group) for c in ours} == {
        (c.path.name, c.label, c.fold, c.group) for c in published
    }
    assert not list(tmp_path.rglob("escaped"))


def test_the_pinned_tables_are_the_published_ones():
    assert file_digest(real_data("layouts/ESC-50/meta/esc50.csv")) == DATA_SETS["esc50"].expected
    assert (
        file_digest(real_data("layouts/UrbanSound8K/metadata/UrbanSound8K.csv")) == DATA_SETS["urbansound8k"].expected
    )
