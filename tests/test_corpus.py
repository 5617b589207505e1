import os
import shutil
import time
import unicodedata

import numpy as np
import pytest
from helpers import peak_hertz, real_data, tone, write
from hypothesis import given
from hypothesis import strategies as st

import earmark
from earmark import EarmarkError
from earmark.audio.decode import read
from earmark.data import files
from earmark.data.clips import Clip
from earmark.data.reader import read_corpus
from earmark.data.sounds import sounds_of
from earmark.data.splits import assign_folds, keep_labels, linked_groups
from earmark.data.windowing import choose_seconds, cut_recordings, median_rate
from earmark.tables import read_table, write_table


def labels(data, **options):
    return {clip.path.name: clip.label for clip in read_corpus(data, **options).clips}


def spans(data):
    return [(c.path.name, c.start, c.end, c.label) for c in read_corpus(data).clips if c.label]


def test_an_untidy_folder(tmp_path):
    data, cafe = tmp_path / "data", unicodedata.normalize("NFD", "café")
    for name in ["dog/a [1].WAV", "dog/2020/b.wav", f"{cafe}/c d.wav", "Unlabeled/e.wav", "f.wav", "../far/g.wav"]:
        write(data / name, tone(440), format="WAV")
    for name in ["dog/._a.wav", ".DS_Store", "dog/a [1].txt", "notes.csv", "__MACOSX/dog/x.wav", ".git/y.wav"]:
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        (data / name).write_text("notes, 1")
    (data / "owl").symlink_to(tmp_path / "far")
    (data / "alias").symlink_to(data / "dog")
    (data / "dog" / "loop").symlink_to(data)
    (data / "dog" / "up").symlink_to(tmp_path)
    expected = {"a [1].WAV": "dog", "b.wav": "dog", "c d.wav": "café", "e.wav": "", "f.wav": "", "g.wav": "owl"}
    assert labels(data) == expected
    assert len(read_corpus(data, unlabelled=data).clips) == len(expected)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("path,label\nsub/é.wav,chien âgé\nb.wav,\n", "utf-8"),
        ("Path;LABEL\r\nsub\\é.wav;chien âgé\r\n;\r\n\r\nb.wav;\r\n", "utf-8-sig"),
        ("sep=;\npath;label;\nsub/é.wav;chien âgé;\nb.wav\n", "cp1252"),
        ("My clips, 2024\t\n\nlabel\t path \n chien  âgé \tsub/é.wav\n\tb.wav", "utf-16"),
        ('"path","label","notes"\r"sub/é.wav", "chien âgé","a; b\nc"\rb.wav,,\rb.wav,,\r', "utf-8"),
        (unicodedata.normalize("NFD", "path|label\nsub/é.wav|chien âgé\nb.wav|"), "utf-8"),
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, text, encoding):
    paths = [write(tmp_path / name, tone(440)) for name in ("sub/é.wav", "b.wav")]
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert read_corpus(tmp_path / "t.csv").clips == [Clip(paths[0], "chien âgé"), Clip(paths[1])]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,kind\na.wav,x", "columns path and label"),
        ("path,label\na.wav,x\na.wav,y", "both 'x' and 'y'"),
        ("path,label\na.wav,dog, big", "line 2 has more cells"),
        ('path,label\na.wav,"dog\nb.wav,cat', "unclosed quote"),
        ("path,label,Label\na.wav,x,y", "two columns"),
        ("path,label\n,x", "line 2 has no path"),
        ("path,label,start,end\na.wav,x,2,1", "end after it starts"),
        ("path,label,start,end\na.wav,x,0:01,5", "start should be a plain number"),
        ('path,label,start,end\na.wav,x,"1,234",2000', "ambiguous"),
        ("path,label\n", "No audio"),
    ],
)
def test_a_bad_table_names_the_cause(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(EarmarkError, match=cause):
        read_corpus(tmp_path / "t.csv")


@given(cells=st.lists(st.text("ab=+-@'\",;é<1 ", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=6))
def test_written_text_reads_back_and_is_never_a_formula(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    write_table(path, [["path", "label"], *((cell, "=" + cell) for cell in cells)])
    assert [(row["path"], row["label"]) for row in read_table(path, ["path"])] == [(c, "=" + c) for c in cells]
    assert not any(line.startswith(("=", "@", '"=', '"@')) for line in path.read_text().splitlines())


def test_published_layouts():
    esc, urban = (read_corpus(real_data(f"layouts/{name}")) for name in ("ESC-50", "UrbanSound8K"))
    assert [(c.label, c.fold, c.group) for c in esc.clips if c.path.name == "4-183487-A-1.wav"] == [
        ("rooster", "4", "183487")
    ]
    assert (len(esc.clips), len(urban.clips), urban.layout) == (3, 9, "urbansound8k")
    assert not any(clip.is_span for clip in urban.clips), "its start and end are places in the source recording"


def test_raven_and_audacity_labels(tmp_path):
    for name in ("dawn.wav", "dusk.flac"):
        write(tmp_path / name, tone(440, 10))
    (tmp_path / "dawn.Table.1.selections.txt").write_text(
        "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tSpecies\n"
        "1\tWaveform 1\t1\t1.5\t2.5\towl\n1\tSpectrogram 1\t1\t1.5\t2.5\towl\n"
    )
    (tmp_path / "dusk.txt").write_text("3,0\t4,25\tbarn owl\n\\\t100.0\t900.0\n7.0\t7.0\tclick\n")
    dusk = [("dusk.flac", 3, 4.25, "barn owl"), ("dusk.flac", 6.5, 7.5, "click")]
    (tmp_path / "dusk.pitch.txt").write_text("0.01\t220.0\t0.93\n")
    (tmp_path / "lost.txt").write_text("1\t2\towl\n")
    assert "lost.txt" in read_corpus(tmp_path).skipped[0]
    assert spans(tmp_path) == [("dawn.wav", 1.5, 2.5, "owl"), *dusk]
    assert spans(tmp_path / "dusk.txt") == dusk


def test_long_unlabelled_recordings_are_cut_around_their_labels(tmp_path):
    write(tmp_path / "a.wav", np.concatenate([tone(500, 2), tone(900, 1), tone(500, 3.5)]))
    (tmp_path / "a.txt").write_text("2\t3\tbeep\n")
    sounds = sounds_of(read_corpus(tmp_path), 8000)
    assert choose_seconds(sounds) == 1
    cut = cut_recordings(sounds, 8000)
    assert [sound.clip.start for sound in cut if not sound.clip.label] == [0, 1, 3, 4, 5, 5.5]
    assert [peak_hertz(sound.read(), 8000) for sound in cut] == [500] * 6 + [900]


def test_rate_and_window_come_from_the_data(tmp_path):
    for number, (rate, seconds) in enumerate([(8000, 0.4), (16000, 1.2), (16000, 1.4), (192000, 0.9)]):
        write(tmp_path / "a" / f"{number}.wav", tone(440, seconds, rate), rate)
    corpus = read_corpus(tmp_path)
    assert (median_rate(files.audio_files(corpus), 44100), median_rate(files.audio_files(corpus), 11025)) == (
        16000,
        11025,
    )
    assert choose_seconds(sounds_of(corpus, 16000)) == 1.5


def test_inspect_counts_duplicates_and_bad_files(corpus, tmp_path):
    data = shutil.copytree(corpus, tmp_path / "data")
    shutil.copy(data / "low" / "low0.wav", data / "high" / "copy.wav")
    (data / "low" / "broken.wav").write_text("x")
    found = earmark.inspect(data)
    assert (found.classes, found.unlabelled, found.rates) == ({"high": 6, "low": 5, "pulses": 5}, 18, {8000: 34})
    assert found.duplicates == [[str(data / "high" / "copy.wav"), str(data / "low" / "low0.wav")]]
    assert len(found.bad_files) == 1 and "broken.wav" in found.bad_files[0]


def test_a_file_is_examined_once_and_again_after_an_edit_that_keeps_size_and_time(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_SETTLED_NS", 0)
    path = write(tmp_path / "a.wav", tone(442))
    stat = path.stat()
    sounds_of(read_corpus(tmp_path), 8000)
    with monkeypatch.context() as patch:
        patch.setattr(files, "_examined", None)
        assert peak_hertz(sounds_of(read_corpus(tmp_path), 8000)[0].read(), 8000) == 442
    time.sleep(0.02)
    os.utime(write(path, tone(882)), ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert peak_hertz(sounds_of(read_corpus(tmp_path), 8000)[0].read(), 8000) == 882


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3"])
@pytest.mark.parametrize("rate", [22050, 16000])
def test_a_stretch_read_by_seeking_is_that_of_the_whole(tmp_path, monkeypatch, suffix, rate):
    for module in ("files", "sounds"):
        monkeypatch.setattr(f"earmark.data.{module}.CHUNK", 30_000)
    sweep = 0.5 * np.sin(np.linspace(0, 200, 12 * 22050) ** 2)
    whole = read(write(tmp_path / f"a.{suffix}", sweep, 22050), rate)
    files.forget_samples()
    [sound] = sounds_of(read_corpus(tmp_path), rate)
    assert sound.file.seeks and sound.length == len(whole)
    for start in (170_000, 59_000, 0, len(whole) - 100):
        np.testing.assert_allclose(sound.read(start, 5000), whole[start : start + 5000], atol=2e-3)


def test_groups_link_through_duplicates():
    groups = linked_groups(["a", "a", "b", "b", "", ""], ["1", "2", "2", "3", "4", "5"])
    assert len(set(groups[:4])) == 1 and len(set(groups)) == 3


@given(
    rows=st.lists(st.tuples(st.integers(0, 3), st.integers(0, 15)), min_size=1, max_size=60), count=st.integers(2, 6)
)
def test_folds_keep_groups_whole_and_spread_classes(rows, count):
    classes, groups = np.array(rows).T
    folds = assign_folds(classes, groups, count, seed=0)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert len(set(folds)) == min(count, len(set(groups)))
    alone = assign_folds(classes, np.arange(len(rows)), count, seed=0)
    assert all(np.ptp(np.bincount(alone[classes == c], minlength=count)) <= 1 for c in classes)


@given(sizes=st.lists(st.integers(1, 30), min_size=1, max_size=4), share=st.floats(0.01, 1))
def test_label_draws_are_by_class_and_nested(sizes, share):
    clips = [Clip(f"{label}/{n}", str(label)) for label, size in enumerate(sizes) for n in range(size)]
    few, more = (keep_labels(clips, np.random.default_rng(0), share=s, per_class=None) for s in (share / 2, share))
    assert [sum(c.label == str(n) for c in more) for n in range(len(sizes))] == [
        max(round(share * s), 1) for s in sizes
    ]
    assert {clip for clip in few if clip.label} <= set(more)


def test_a_table_whose_paths_start_elsewhere_says_so(corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(corpus)
    (tmp_path / "t.csv").write_text("path,label\nlow/low0.wav,low\n")
    with pytest.raises(EarmarkError, match="start from its own folder"):
        earmark.inspect(tmp_path / "t.csv")


def test_class_folders_may_lie_beside_the_unlabelled_ones(tmp_path):
    for name in ("Labeled/dog/a.wav", "Labeled/train/far/b.wav", "unlabeled/dog/c.wav"):
        write(tmp_path / name, tone(440))
    assert [clip.label for clip in read_corpus(tmp_path).clips] == ["dog", "train", ""]


@pytest.mark.parametrize("parts", [("train", "test"), ("Training set", "val", "test_data"), ("fold1", "fold10")])
def test_parts_of_a_data_set_are_not_taken_for_classes(tmp_path, parts):
    for part in parts:
        write(tmp_path / part / "dog" / "a.wav", tone(440))
    with pytest.raises(EarmarkError, match="parts of a data set"):
        earmark.train(tmp_path, recipe="scratch")
    write(tmp_path / "bus" / "a.wav", tone(440))
    assert len(earmark.train(tmp_path, recipe="scratch", settings={"steps": 1}).classes) == len(parts) + 1
