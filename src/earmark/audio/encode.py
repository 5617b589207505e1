"""Samples as a WAV file that any browser plays."""

import io

import numpy as np

from earmark.audio.decode import Samples


def wav_bytes(samples: Samples, rate: int) -> bytes:
    import soundfile

    out = io.BytesIO()
    soundfile.write(out, np.clip(samples, -1, 1), rate, "PCM_16", format="WAV")
    return out.getvalue()
