import av
import librosa
import numpy as np
import pytest
import scipy.fft
import soundfile
import torch
from helpers import peak_hertz, real_data, tone, write
from hypothesis import given
from hypothesis import strategies as st

from earmark.audio.decode import read
from earmark.audio.features import LogMel, Mfcc
from earmark.audio.windows import clip_slack, slide, window_starts
from earmark.errors import AudioError

WAV_ENCODINGS = ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW", "IMA_ADPCM", "MS_ADPCM"]


def assert_is_the_tone(path, amplitude):
    samples = read(path, 16000)
    assert len(samples) == pytest.approx(16000, rel=0.15)
    assert peak_hertz(samples, 16000) == pytest.approx(440, abs=2)
    assert samples[4000:12000].std() * 2**0.5 == pytest.approx(amplitude, rel=0.07)


@pytest.mark.parametrize(
    ("name", "rate", "options"),
    [
        *(("a.wav", 22050, {"subtype": encoding}) for encoding in WAV_ENCODINGS),
        ("a.WAV", 192000, {"format": "WAVEX"}),
        ("a.wav", 96000, {"format": "RF64"}),
        ("a.flac", 8000, {}),
        ("a.ogg", 44100, {}),
        ("a.opus", 48000, {"format": "OGG", "subtype": "OPUS"}),
        ("a.mp3", 44100, {}),
        ("a.aiff", 32000, {}),
    ],
)
def test_every_format_gives_the_mean_of_its_channels(tmp_path, name, rate, options):
    left = tone(440, 1, rate)
    assert_is_the_tone(write(tmp_path / name, np.stack([left, left / 2], 1), rate, **options), 0.375)


@pytest.mark.parametrize("name", ["a.m4a", "film.mp4", "film.mkv"])
def test_aac_and_sound_tracks_whatever_their_tags(tmp_path, name):
    with av.open(tmp_path / name, "w") as file:
        file.metadata["title"] = b"caf\xe9".decode(errors="surrogateescape")  # as older recorders write it
        track = file.add_stream("aac", rate=44100)
        if name.startswith("film"):
            pictures = file.add_stream("mpeg4", rate=1, width=32, height=32)
            file.mux(pictures.encode(av.VideoFrame(32, 32, "yuv420p")) + pictures.encode())
        frame = av.AudioFrame.from_ndarray(np.stack([tone(440, 1, 44100)] * 2), format="fltp", layout="stereo")
        frame.sample_rate, frame.pts = 44100, 0
        file.mux(track.encode(frame) + track.encode())
    assert_is_the_tone(tmp_path / name, 0.5)


def test_a_long_mp3_has_no_clicks_between_blocks(tmp_path):
    path = write(tmp_path / "long.mp3", tone(440, 40, 32000), 32000)
    np.testing.assert_allclose(read(path, 32000), soundfile.read(path, dtype="float32")[0], atol=1e-5)


def test_the_published_urbansound_encodings_all_decode():
    paths = sorted(real_data("layouts/UrbanSound8K").rglob("*.wav"))
    lengths = [len(read(path, 16000)) / 16000 for path in paths]
    assert lengths == pytest.approx([soundfile.info(path).duration for path in paths], abs=1e-3)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: path.write_text("not audio"), "cannot be decoded"),
        (lambda path: write(path, np.zeros(0)), "no samples"),
        (lambda path: write(path, np.array([0, np.nan, 0]), subtype="FLOAT"), "not finite"),
        (lambda path: write(path, np.array([0, 1e30, 0]), subtype="FLOAT"), "not finite"),
        (lambda path: write(path, np.zeros(100), 1), "rate of 1 Hz"),
        (lambda path: write(path, np.zeros((10, 200))), "200 channels"),
        (lambda path: path.symlink_to(path), "no such file"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, make, cause):
    make(tmp_path / "bad.wav")
    with pytest.raises(AudioError, match=f"bad.wav.*{cause}"):
        read(tmp_path / "bad.wav", 8000)


def test_a_header_that_claims_days_gives_only_what_is_there(tmp_path):
    content = bytearray(write(tmp_path / "a.wav", tone(440)).read_bytes())
    content[40:44] = b"\xf0\xff\xff\xff"
    (tmp_path / "a.wav").write_bytes(content[:-2000])
    assert len(read(tmp_path / "a.wav", 8000)) == 3000


def test_a_playlist_named_as_audio_opens_no_other_file(tmp_path):
    write(tmp_path / "private.wav", tone(440))
    (tmp_path / "list.m4a").write_text("ffconcat version 1.0\nfile private.wav\n")
    with pytest.raises(AudioError, match="cannot be decoded"):
        read(tmp_path / "list.m4a", 8000)


@pytest.mark.parametrize(("rate", "seconds", "frames"), [(44100, 5, 431), (22050, 4, 173)])
@pytest.mark.parametrize("window", ["hann", "hamming"])
def test_the_papers_front_end_matches_librosa(rate, seconds, frames, window):
    samples = tone(1000, seconds, rate) + np.random.default_rng(0).normal(0, 0.01, rate * seconds).astype(np.float32)
    samples[-rate:] = 0
    shared = {"n_fft": 2048, "hop_length": 512, "n_mels": 64, "htk": True, "norm": None, "pad_mode": "reflect"}
    power = librosa.feature.melspectrogram(y=samples, sr=rate, window=window, **shared)
    expected = librosa.power_to_db(power, amin=1e-10, top_db=None)
    ours = {"fft_size": 2048, "hop": 512, "window": window, "relative": False}
    levels = LogMel(**ours).build(rate)(torch.from_numpy(samples)[None])[0]
    assert levels.shape == (64, frames)
    np.testing.assert_allclose(levels, expected, atol=0.01)
    cepstra = Mfcc(**ours).build(rate)(torch.from_numpy(samples)[None])[0]
    np.testing.assert_allclose(cepstra, scipy.fft.dct(expected, axis=0, norm="ortho")[:20], atol=0.02)


@given(gain_db=st.floats(-120, 60))
def test_the_relative_log_mel_ignores_recording_level(gain_db):
    front_end = LogMel().fitted(8000, 4000).build(8000)
    clip = torch.from_numpy(tone(700))[None]
    torch.testing.assert_close(front_end(clip * 10 ** (gain_db / 20)), front_end(clip), atol=0.05, rtol=0)


def test_silence_is_the_floor():
    assert LogMel().fitted(8000, 4000).build(8000)(torch.zeros(1, 4000)).numpy() == pytest.approx(-80, abs=1e-3)


@given(length=st.integers(1, 3000), window=st.integers(1, 400), block=st.integers(1, 700), data=st.data())
def test_windows_cover_a_sound_however_it_arrives(length, window, block, data):
    samples = np.arange(length, dtype=np.float32)
    blocks = np.split(samples, range(block, length, block))
    hop, covered = data.draw(st.integers(1, window)), np.zeros(length, bool)
    for start, part in slide(blocks, window, hop):
        assert np.array_equal(part, samples[start : start + window]) and len(part) == min(window, length)
        covered[start : start + window] = True
    assert covered.all()
    assert [start for start, _ in slide(blocks, window, window, clip_slack(window))] == window_starts(length, window)
