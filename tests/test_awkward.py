"""Files as recorders and annotation tools really leave them."""

import io
import os

import av
import numpy as np
import pytest
from helpers import RATE, read_rows, tone, write

import earmark
from earmark import EarmarkError
from earmark.audio.decode import read
from earmark.data.clips import Clip
from earmark.data.reader import read_corpus
from earmark.data.readers.clip_tables import format_clips
from earmark.data.sounds import sounds_of

RAVEN = "Selection\tChannel\tBegin Time (s)\tEnd Time (s)"


def encoded(seconds, container, codec, rate=48_000, **options):
    """Noise and then a tone, so that the bit rate varies."""
    samples = tone(440, seconds, rate)
    samples[: rate // 2] = np.random.default_rng(0).uniform(-0.5, 0.5, rate // 2)
    with av.open(out := io.BytesIO(), "w", container, options=options) as file:
        track = file.add_stream(codec, rate=rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = rate, 0
        file.mux(track.encode(frame) + track.encode())
    return out.getvalue()


def wav(size):
    whole = encoded(3, "wav", "pcm_s16le")
    at = whole.index(b"data") + 4
    return (
        whole[:4] + (at - 4 + size).to_bytes(4, "little") + whole[8:at] + size.to_bytes(4, "little") + whole[at + 4 :]
    )


@pytest.mark.parametrize(
    ("name", "content", "seconds"),
    [
        ("no-length.mp3", lambda: encoded(5, "mp3", "mp3", write_xing="0"), 5),
        ("joined.mp3", lambda: encoded(2, "mp3", "mp3") + encoded(3, "mp3", "mp3", 22_050), 5),
        ("chained.ogg", lambda: encoded(2, "ogg", "libopus") + encoded(3, "ogg", "libopus"), 5),
        ("webm.wav", lambda: encoded(3, "webm", "libopus"), 3),
        ("aac.mp3", lambda: encoded(3, "adts", "aac"), 3),
        ("size-never-written.wav", lambda: wav(0), 3),
        ("size-stale.wav", lambda: wav(16_000), 3),
        ("note-after-the-sound.wav", lambda: wav(288_000) + b"guan" + (10**5).to_bytes(4, "little") + b"x" * 10**5, 3),
        ("cut-short.flac", lambda: encoded(4, "flac", "flac")[:-500], 4),
    ],
)
def test_all_the_sound_that_is_there_is_read(tmp_path, name, content, seconds):
    (tmp_path / name).write_bytes(content())
    assert earmark.inspect(tmp_path).seconds["total"] == pytest.approx(seconds, abs=0.25)
    [sound] = sounds_of(read_corpus(tmp_path), RATE)
    assert sound.read(int((seconds - 1) * RATE), 2000).std() == pytest.approx(0.35, abs=0.05)


def test_opposed_channels_do_not_cancel(tmp_path):
    both = np.stack([tone(440), -tone(440)], 1)
    np.testing.assert_allclose(read(write(tmp_path / "a.wav", both), RATE), tone(440), atol=1e-3)


def files(folder, *names, **texts):
    for name in names:
        write(folder / name, np.random.default_rng(len(name)).normal(0, 0.1, 6 * RATE))
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def said(data, root=None, **options):
    clips = [clip for clip in read_corpus(data, **options).clips if clip.label]
    return sorted((clip.path.relative_to(root or data).as_posix(), clip.label, clip.start, clip.end) for clip in clips)


LONG_GRID = """File type = "ooTextFile"
Object class = "TextGrid"
xmin = 0
xmax = 6
tiers? <exists>
size = 1
item []:
  item [1]:
    class = "IntervalTier"
    name = "birds 2"
    xmin = 0
    xmax = 6
    intervals: size = 2
    intervals [1]:
      xmin = 0
      xmax = 1
      text = ""
    intervals [2]:
      xmin = 1
      xmax = 2
      text = "robin"
"""
SHORT_GRID = '"ooTextFile"\n"TextGrid"\n0\n6\n<exists>\n1\n"TextTier"\n"birds"\n0\n6\n1\n1.5\n"robin"\n'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.tsv", "filename\tonset\toffset\tevent_label\na.wav\t1\t2\trobin"),
        ("metadata.csv", "file_name,onset,offset,label\na,1,2,robin"),
        ("id.csv", "INDIR,FOLDER,IN FILE,OFFSET,DURATION,AUTO ID*,MANUAL ID\nD:,,a.wav,1,1,wren,robin"),
        ("a.csv", "Start (s),End (s),Species\n1,2,robin"),
        ("a.csv", "1,2,robin"),
        ("a.lab", "1.0  2.0 robin"),
        ("a.txt", "1\t2\trobin\tfaint"),
        ("a.TextGrid", LONG_GRID),
        ("a.TextGrid", SHORT_GRID),
        ("a.selections.txt", f"{RAVEN}\tAnnotation\tSpecies\n1\t1\t1\t2\t\trobin"),
        ("a.selections.txt", f"{RAVEN}\tSpecies\n1\t1\t1.5\t1.5\trobin"),
        ("a.selections.txt", f'{RAVEN}\tNotes\tchannel\tSpecies\n1\t1\t1\t2\t"tic twice\tleft\trobin'),
        ("a.selections.txt", f"{RAVEN}\tSpecies\tConfidence\n1\t1\t1\t2\trobin\t1"),
        ("tables/a.Table.1.selections.txt", f"{RAVEN}\tSpecies\n1\t1\t1\t2\trobin"),
    ],
)
def test_one_mark_in_many_formats(tmp_path, name, text):
    assert said(files(tmp_path, "a.wav", **{name: text})) == [("a.wav", "robin", 1, 2)]


@pytest.mark.parametrize("cells", ["1.5\t2\t1000.0\t3000.000", "1.5\t2\t1,000\t3,000.0", "1,5\t2\t1.000\t3 000,0"])
def test_a_band_with_grouped_thousands(tmp_path, cells):
    files(tmp_path, "a.wav", **{"a.txt": f"{RAVEN}\tLow Freq (Hz)\tHigh Freq (Hz)\tSpecies\n1\t1\t{cells}\trobin"})
    assert read_corpus(tmp_path / "a.txt").clips[0].band == (1000, 3000)


def test_raven_times_that_run_on_and_channels(tmp_path):
    table = f"{RAVEN}\tBegin File\tSpecies\n1\t1\t1\t2\ta.wav\trobin\n2\t2\t13\t14\tc.wav\twren"
    files(tmp_path, "a.wav", "b.wav", **{"all.selections.txt": table})
    write(tmp_path / "c.wav", np.stack([tone(300, 6), tone(900, 6)], 1))
    assert said(tmp_path) == [("a.wav", "robin", 1, 2), ("c.wav", "wren", 1, 2)]
    [wren] = [sound for sound in sounds_of(read_corpus(tmp_path), RATE) if sound.clip.label == "wren"]
    np.testing.assert_allclose(wren.read(), tone(900, 1), atol=1e-3)


def test_a_moved_table_does_not_label_another_sites_namesake(tmp_path):
    rows = "1\t1\t1\t2\tD:\\may\\north\\x.wav\t1\trobin\n2\t1\t7\t8\tD:\\may\\south\\x.wav\t1\twren"
    files(tmp_path, "south/x.wav", **{"all.selections.txt": f"{RAVEN}\tBegin Path\tFile Offset (s)\tSpecies\n{rows}"})
    found = earmark.inspect(tmp_path)
    assert found.classes == {"wren": 1} and "north/x.wav" in found.bad_files[0]


def test_sites_and_dates_are_groups_and_not_classes(tmp_path):
    tables = {"north/a.txt": "1\t2\trobin", "north/b.selections.txt": f"{RAVEN}\tSpecies"}
    marked = files(tmp_path / "marked", "north/a.wav", "north/b.wav", "south/c.wav", "robin/d.wav", **tables)
    assert [row[:2] for row in said(marked)] == [
        ("north/a.wav", "robin"),
        ("north/b.wav", "background"),
        ("robin/d.wav", "robin"),
    ]
    assert {clip.group for clip in read_corpus(marked).clips} >= {"north", "south"}
    assert not said(files(tmp_path / "dated", "2024-05-01/a.wav", "siteA/b.wav"))
    pile = files(tmp_path / "pile", "hill/a.wav", "marsh/bb.wav")
    earmark.suggest(pile, 1, picks := tmp_path / "picks.csv", recipe="scratch")
    picks.write_text(picks.read_text().replace(".wav,", ".wav,owl"))
    assert [label for _, label, *_ in said([picks, pile], tmp_path)] == ["owl"]


def test_detections_are_labels_only_when_named(model, tmp_path, caplog):
    table = {"robin/a.selection.table.txt": f"{RAVEN}\tCommon Name\tConfidence\n1\t1\t0\t3\tEngine\t0.12"}
    files(tmp_path, "robin/a.wav", **table)
    earmark.detect(model, write(tmp_path / "wren" / "b.wav", np.pad(tone(400), RATE)), tmp_path / "wren" / "b.txt")
    assert earmark.inspect(tmp_path).classes == {"robin": 1, "wren": 1} and "2 files of detections" in caplog.text
    assert earmark.inspect(tmp_path / "robin" / "a.selection.table.txt").classes == {"Engine": 1}


def test_saved_labels_are_found_below_after_a_rename_and_in_any_script(tmp_path, caplog):
    latin = os.fsdecode(b"caf\xe9.wav")
    os.rename(files(tmp_path, "unlabelled/new/a.wav", "b.wav") / "b.wav", tmp_path / "unlabelled" / latin)
    saved = "path,label\nold/a.wav,дождь\n".encode() + b"caf\xe9.wav,\xc3\xa9t\xc3\xa9\n"
    (tmp_path / "unlabelled" / "earmark-labels.csv").write_bytes(saved)
    assert [row[:2] for row in said(tmp_path)] == [(f"unlabelled/{latin}", "été"), ("unlabelled/new/a.wav", "дождь")]
    files(tmp_path, "dog/c.wav", **{"mine.csv": "path,label\ndog/c.wav,cat"})
    assert len(said(tmp_path)) == 3 and "mine.csv holds labels, and is not used" in caplog.text


def test_class_folders_count_beside_picks_but_not_when_a_table_hides_them(tmp_path):
    files(
        tmp_path,
        "rec/dog/a.wav",
        "rec/dog/c.wav",
        "rec/unlabelled/b.wav",
        **{"picks.csv": "path,label\nrec/unlabelled/b.wav,cat"},
    )
    assert len(said(tmp_path / "picks.csv", tmp_path, unlabelled=tmp_path / "rec")) == 3
    files(tmp_path, **{"few.csv": "path,label\nrec/dog/a.wav,dog"})
    assert len(said(tmp_path / "few.csv", tmp_path, unlabelled=tmp_path / "rec")) == 1


def test_written_tables_read_back_from_another_folder_and_drive(model, held_out, tmp_path, monkeypatch):
    monkeypatch.chdir(held_out)
    earmark.predict(model, "low", tmp_path / "out.csv")
    assert earmark.inspect(tmp_path / "out.csv").classes == {"low": 6}

    def other_drive(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    monkeypatch.setattr(os.path, "relpath", other_drive)
    assert str(held_out.resolve()) in format_clips(tmp_path / "t.csv", [Clip(held_out / "a.wav")])


def test_raven_output_runs_on_and_stays_within_each_band(model, tmp_path):
    write(tmp_path / "a.wav", np.pad(tone(400), 2 * RATE))
    write(tmp_path / "b.wav", np.pad(tone(400, rate=4000), 4000), 4000)
    earmark.detect(model, tmp_path, out := tmp_path / "all.selections.txt")
    first, second = read_rows(out, delimiter="\t")
    assert float(second["Begin Time (s)"]) == pytest.approx(4.5 + float(second["File Offset (s)"]), abs=1e-3)
    assert (first["High Freq (Hz)"], second["High Freq (Hz)"]) == ("4000", "2000")


@pytest.mark.parametrize("name", ["out.csv", "events.csv", "m.onnx", "c.png", "picks.csv", "index.html"])
def test_only_unchanged_results_are_replaced(model, held_out, tmp_path, name):
    clip, out = held_out / "low" / "low0.wav", tmp_path / name
    job = {
        "out.csv": lambda **o: earmark.predict(model, clip, out, **o),
        "events.csv": lambda **o: earmark.detect(model, clip, out, **o),
        "m.onnx": lambda **o: earmark.export(model, out, **o),
        "c.png": lambda **o: earmark.evaluate(model, held_out, picture=out, **o),
        "picks.csv": lambda **o: earmark.suggest(clip, 1, out, recipe="scratch", **o),
        "index.html": lambda **o: earmark.augment(clip, tmp_path, **o),
    }[name]
    job()
    job()
    out.write_bytes(edited := out.read_bytes() + b"mine")
    with pytest.raises(EarmarkError, match="your own work"):
        job()
    assert out.read_bytes() == edited
    job(overwrite=True)
    assert out.read_bytes() != edited


def test_a_recording_is_never_replaced_and_a_data_folder_gains_no_class(model, tmp_path):
    clip, other = write(tmp_path / "dog" / "a.wav", tone(400)), write(tmp_path / "dog" / "b.wav", tone(400))
    for out, cause in [(clip, "inputs"), (other, "is a recording")]:
        with pytest.raises(EarmarkError, match=cause):
            earmark.predict(model, clip, out, overwrite=True)
    with pytest.raises(EarmarkError, match="already holds files"):
        earmark.demo(tmp_path)
    earmark.augment(clip, tmp_path / "heard")
    assert earmark.inspect(tmp_path).classes == {"dog": 2}
