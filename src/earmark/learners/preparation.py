"""From a corpus and a recipe to windows of clips."""

import torch

from earmark.data.clips import Corpus
from earmark.data.files import audio_files
from earmark.data.sounds import sounds_of
from earmark.data.windowed import UNLABELLED, WindowedCorpus
from earmark.data.windowing import choose_seconds, cut_recordings, median_rate
from earmark.encoders import Embedder
from earmark.errors import EarmarkError
from earmark.learners.base import Training
from earmark.learners.recipe import Recipe
from earmark.model.base import Hearing, Record
from earmark.progress import count, log

_MOST_CUT, _RUN = 2000, 8


def prepare(corpus: Corpus, recipe: Recipe) -> tuple[WindowedCorpus, Embedder | None]:
    """Choose what the recipe leaves open, from this corpus alone, and say what was chosen."""
    files = audio_files(corpus)
    rate = recipe.rate or median_rate(files, recipe.max_rate)
    embedder = Embedder.pretrained(recipe.encoder, rate) if recipe.encoder else None
    rate = embedder.rate if embedder else rate
    whole = sounds_of(corpus, rate, files)
    seconds = recipe.clip_seconds or choose_seconds(whole)
    if embedder and seconds > embedder.max_seconds:
        raise EarmarkError(f"The encoder hears at most {embedder.max_seconds:g} s at once. Lower clip_seconds.")
    window = round(seconds * rate)
    sounds, originals = cut_recordings(whole, window), set(map(id, whole))
    is_as_published = not embedder and not getattr(recipe.features, "relative", True)
    cut = [id(sound) not in originals for sound in sounds]
    windowed = _sampled(WindowedCorpus(sounds, rate, window, "silence" if is_as_published else "centred", cut))
    labelled, kept = int((windowed.labels != UNLABELLED).sum()), len(windowed.sounds)
    log.info(
        "%s in %s, and %s unlabelled%s. Using windows of %g s at %d Hz.",
        *(count(labelled, "labelled clip"), count(len(windowed.classes), "class"), f"{kept - labelled:,}"),
        *(f", drawn from {len(sounds) - labelled:,}" if kept < len(sounds) else "", seconds, rate),
    )
    return windowed, embedder


def _sampled(windowed: WindowedCorpus) -> WindowedCorpus:
    """Of long recordings only so many windows are kept, always the same ones, in runs that are read together."""
    cut = torch.tensor(windowed.cut).nonzero()[:, 0]
    if len(cut) <= _MOST_CUT:
        return windowed
    runs = torch.randperm(-(-len(cut) // _RUN), generator=torch.Generator().manual_seed(0))[: _MOST_CUT // _RUN]
    kept = ~torch.tensor(windowed.cut)
    kept[cut] = torch.isin(torch.arange(len(cut)) // _RUN, runs)
    return windowed.having(kept.nonzero()[:, 0].tolist())


def hearing_of(windowed: WindowedCorpus) -> Hearing:
    return Hearing(windowed.rate, windowed.window, windowed.padding)


def record_of(windowed: WindowedCorpus, training: Training) -> Record:
    pairs = zip(windowed.sounds, windowed.cut, strict=True)
    unlabelled = {sound.digest if cut else sound.key for sound, cut in pairs if not sound.clip.label}
    labelled = [sound.key for sound in windowed.sounds if sound.clip.label]
    return Record(training.recipe.spec(), training.seed, labelled, sorted(unlabelled))
