import io
import re
import shutil
import threading
from dataclasses import astuple

import numpy as np
import pytest
import soundfile
from helpers import CLASSES, open_page, peak_hertz, read_rows, real_data, sound, tone, wait_for, write
from scipy.stats import binomtest

import earmark
from earmark import EarmarkError
from earmark.data.clips import Clip
from earmark.data.reader import labels_file, read_corpus
from earmark.encoders.pyramid import Pyramid
from earmark.evaluation.checks import precision_by_threshold
from earmark.files import exclusive
from earmark.labelling.embedded_corpus import EmbeddedCorpus


def true_class(name):
    return re.match("[a-z]+", name)[0]


@pytest.fixture
def pile(corpus, tmp_path):
    return shutil.copytree(corpus / "unlabelled", tmp_path / "pile")


def test_the_first_picks_cover_the_classes_and_train_once_filled_in(pile, encoder, held_out, tmp_path):
    out = tmp_path / "elsewhere" / "picks.csv"
    earmark.suggest(pile, 3, out, settings=encoder)
    rows = read_rows(out)
    assert [list(row) for row in rows] == [["path", "label"]] * 3 and not any(row["label"] for row in rows)
    out.write_text(
        "path,label\n" + "".join(f"{row['path']},{true_class(row['path'].split('/')[-1])}\n" for row in rows)
    )
    model = earmark.train(out, unlabelled=pile, settings=encoder)
    assert model.classes == CLASSES and len(model.record.unlabelled) == 15
    assert earmark.evaluate(model, held_out).accuracy == 1
    with pytest.raises(EarmarkError, match="your own work"):
        earmark.suggest(pile, 3, out, settings=encoder)
    assert len(earmark.suggest(out, 99, unlabelled=pile, settings=encoder).clips) == 15


def test_a_swapped_label_is_the_most_suspect(corpus, encoder, tmp_path):
    data = shutil.copytree(corpus, tmp_path / "data")
    shutil.move(data / "low" / "low1.wav", data / "high")
    doubted = [suspect for suspect in earmark.suggest(data, 0, settings=encoder).suspects if suspect.probably_wrong]
    assert [(suspect.clip.path.name, suspect.likelier) for suspect in doubted] == [("low1.wav", "low")]


def answer(page, label):
    return page.post("/answer", json={"clip": page.get("/state").json["clips"][0], "label": label}).json


def test_windows_of_a_recording_are_labelled_and_are_the_same_after_a_restart(tmp_path):
    random = np.random.default_rng(0)
    write(tmp_path / "night.wav", np.concatenate([sound(name, random) for name in CLASSES for _ in range(20)]))
    page = open_page(tmp_path)
    answer(page, "zebra")
    page.post("/change", json={"add": [{"path": "night.wav", "start": 0.1, "end": 0.3, "label": "=owl"}], "remove": []})
    window, mark = (clip for clip in read_corpus(tmp_path).clips if clip.label)
    assert (window.end - window.start, window.somewhere, mark.label, mark.somewhere) == (5, True, "=owl", False)
    before, after = (each.get("/state").json for each in (page, open_page(tmp_path)))
    assert after["total"] == 6 and [each["name"] for each in after["classes"]] == ["zebra", "=owl"]
    assert (before["classes"], before["labelled"]) == (after["classes"], after["labelled"])


def test_the_users_edits_and_columns_outlast_the_page(pile):
    labels_file(pile).write_text("path,label,group,Notes\nlow5.wav,low,east,windy\nhigh5.wav,hihg,west,\n")
    page = open_page(pile)
    labels_file(pile).write_text(labels_file(pile).read_text().replace("hihg", "high"))
    page.post("/skip", json={"clip": page.get("/state").json["clips"][0]})
    answer(page, "HIGH")
    page.post("/rename", json={"old": "low", "new": "deep"})
    rows = [list(row.values())[1:] for row in read_rows(labels_file(pile))]
    assert rows == [["deep", "east", "windy"], ["high", "west", ""], ["high", "", ""]]
    assert {clip.group for clip in read_corpus(pile).clips} == {"east", "west", ""}


def test_classes_from_folders_are_merged_and_deleted_without_touching_them_and_undone(corpus, tmp_path):
    page = open_page(data := shutil.copytree(corpus, tmp_path / "data"))
    page.post("/rename", json={"old": "low", "new": "high"})
    undo = page.post("/rename", json={"old": "pulses", "new": ""}).json["undo"]
    assert earmark.inspect(data).classes == {"high": 10} and len(list(data.glob("pulses/*"))) == 5
    page.post("/undo", json=undo)
    assert earmark.inspect(data).classes == {"high": 10, "pulses": 5}
    assert "changed since" in page.post("/undo", json=undo).json["error"]


def test_skipped_clips_come_round_again_and_a_second_tab_overwrites_nothing(tmp_path):
    for number in range(3):
        write(tmp_path / f"{number}.wav", sound("low", np.random.default_rng(number)))
    page, offered = open_page(tmp_path), []
    for _ in range(6):
        offered.append(clip := page.get("/state").json["clips"][0])
        page.post("/skip", json={"clip": clip})
    assert offered[:3] == offered[3:] and len({clip["path"] for clip in offered}) == 3
    answer(page, "a")
    assert "labelled a meanwhile" in page.post("/answer", json={"clip": offered[0], "label": "b"}).json["error"]


def test_retraining_does_not_block_the_page(pile, monkeypatch):
    page, release = open_page(pile), threading.Event()
    monkeypatch.setattr(EmbeddedCorpus, "fit", lambda *given, fit=EmbeddedCorpus.fit: release.wait(30) and fit(*given))
    states = [answer(page, name) for name in "ababa"]
    assert states[-1]["training"] and states[-1]["labelled"] == 5
    release.set()
    wait_for(lambda: page.get("/state").json["round"] == 2)


def test_a_second_server_is_refused_whatever_its_cache(pile, tmp_path, monkeypatch):
    with exclusive(labels_file(pile), beside=True):
        monkeypatch.setenv("EARMARK_CACHE", str(tmp_path / "other"))
        with pytest.raises(EarmarkError, match="Another earmark run"):
            earmark.label(pile, recipe="scratch", browser=False)


def test_other_sites_and_other_files_are_refused(pile, tmp_path):
    page = open_page(pile)
    sent, sound_of = {"clip": page.get("/state").json["clips"][0], "label": "x"}, "/sound.wav?start=0&end=1&path="
    for headers in [{"Origin": "http://other.example"}, {"Host": "other.example"}, {"Sec-Fetch-Site": "cross-site"}]:
        assert page.post("/answer", json=sent, headers=headers).status_code in (400, 403)
        assert page.get(f"{sound_of}low5.wav", headers=headers).status_code in (400, 403)
    assert page.post("/answer", data=sent).status_code == 415 and page.post("/answer", json=[1]).status_code == 400
    shutil.copy(pile / "low5.wav", tmp_path / "private.wav")
    urls = [f"{sound_of}low5.wav", f"{sound_of}../private.wav", "/static/../server.py"]
    assert [page.get(url).status_code for url in urls] == [200, 409, 404] and read_rows(labels_file(pile)) == []


def test_ultrasound_is_played_audibly(tmp_path):
    write(tmp_path / "bat.wav", tone(50_000, 0.2, 192_000), 192_000)
    played = open_page(tmp_path).get("/sound.wav?path=bat.wav&start=0&end=0.2&speed=0.1").data
    assert peak_hertz(*soundfile.read(io.BytesIO(played))) == pytest.approx(5000, abs=2)


def test_search_finds_the_like_of_a_real_syllable():
    """Downloads the default encoder."""
    corpus = read_corpus(real_data("finch/events.csv"))
    paths = sorted({clip.path for clip in corpus.clips})[:4]
    marks = [clip for clip in corpus.clips if clip.label == "f" and clip.path in paths]
    found = earmark.search(paths, (marks[0].path, marks[0].start, marks[0].end), 6)
    assert (
        sum(any(m.path == match.path and abs(m.start - match.start) < 0.06 for m in marks[1:]) for match in found) >= 4
    )


def test_a_second_search_embeds_nothing(fully_marked, encoder, tmp_path, monkeypatch):
    marks = [clip for clip in read_corpus(fully_marked).clips if clip.label == "high"]
    like = f"{marks[0].path}:{marks[0].start}-0:{marks[0].end}"
    found = earmark.search(fully_marked, like, 3, tmp_path / "like.csv", settings=encoder)
    assert [float(row["score"]) for row in read_rows(tmp_path / "like.csv")] == sorted(
        (round(m.score, 4) for m in found), reverse=True
    )
    monkeypatch.setattr(Pyramid, "forward", None)
    assert earmark.search(fully_marked, (marks[0].path, marks[0].start, marks[0].end), 3, settings=encoder) == found


def test_precision_weighs_each_band_of_scores_by_its_detections():
    events = [Clip("a.wav", "owl", confidence=score) for score in [0.55] * 90 + [0.95] * 10]
    checked = [True] * 2 + [False] * 8 + [None] * 80 + [True] * 10
    low, high = precision_by_threshold(events, checked)
    assert (low["precision"], high["precision"]) == pytest.approx((0.9 * 0.2 + 0.1, 1))
    assert (high["low"], high["high"]) == pytest.approx(tuple(binomtest(10, 10).proportion_ci(method="wilson")))
    assert precision_by_threshold(events, [None] * 90 + [True] * 10)[0]["low"] < 0.1


def test_counts_by_site_and_hour_beside_the_hours_recorded(tmp_path):
    survey, silence = tmp_path / "survey", np.zeros(60_000)
    write(survey / "hill" / "20240501" / "20240501_055930.WAV", silence, 1000)
    write(survey / "marsh" / "Data" / "SM4_0+1_20240502$230000.wav", silence, 1000)
    with write(survey / "wood" / "bat.wav", silence, 1000).open("ab") as file:
        file.write(
            b"guan" + (54).to_bytes(4, "little") + b"GUANO|Version: 1.0\nTimestamp: 2024-06-01T21:15:00+02".ljust(54)
        )
    hill = "survey/hill/20240501/20240501_055930.WAV"
    (events := tmp_path / "events.csv").write_text(
        f"path,start,end,label,confidence\n{hill},24,36,<owl>,0.9\n{hill},40,43,<owl>,0.6\n"
    )
    (survey / "earmark-labels.csv").write_text(f"path,label,start,end,absent\n../{hill},fox,40,43,<owl>\n")
    rows = earmark.summarise(events, out := tmp_path / "report", audio=survey, clips=True)
    assert [astuple(row)[1:] for row in rows if row.label == "<owl>"] == [
        ("hill", "2024-05-01", 5, 1, 0.1, 0.008333, 0, 0),
        ("hill", "2024-05-01", 6, 0, 0.1, 0.008333, 0, 1),
        ("marsh", "2024-05-02", 23, 0, 0, 0.016667, 0, 0),
        ("wood", "2024-06-01", 21, 0, 0, 0.016667, 0, 0),
    ]
    assert sum(row.events for row in rows if row.label == "fox") == 1 and len(read_rows(out / "counts.csv")) == 8
    assert "<owl>" not in (out / "report.html").read_text() and earmark.inspect(out / "clips").classes == {
        "_owl_": 1,
        "fox": 1,
    }
