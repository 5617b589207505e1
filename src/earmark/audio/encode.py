"""Samples as a WAV file that any browser plays."""

import io

import numpy as np

from earmark.audio.decode import Samples, convert
from earmark.errors import EarmarkError

_PLAYED_RATES, _MOST_PLAYED = (8000, 48_000), 2**24


def wav_bytes(samples: Samples, rate: int) -> bytes:
    import soundfile

    out = io.BytesIO()
    soundfile.write(out, np.clip(samples, -1, 1), rate, "PCM_16", format="WAV")
    return out.getvalue()


def audible(samples: Samples, rate: int, speed: float) -> bytes:
    """At one loudness, unless that would clip. Played slower, ultrasound is heard; faster, infrasound."""
    if not 0.01 <= speed <= 100:
        raise EarmarkError("The speed must be from 0.01 to 100.")
    played_rate = min(max(round(rate * speed), _PLAYED_RATES[0]), _PLAYED_RATES[1])
    kept = samples[: int(_MOST_PLAYED * rate * speed / played_rate)]
    played = np.concatenate(list(convert("the sound", [kept], round(rate * speed), played_rate)))
    spread, peak = max(float(played.std()), 1e-7), max(float(abs(played).max()), 1e-7)
    return wav_bytes(played * np.float32(min(0.1 / spread, 0.95 / peak)), played_rate)
