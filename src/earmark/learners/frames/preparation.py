"""From a corpus and a recipe to a timeline."""

import torch

from earmark.audio.features import LogMel
from earmark.data.annotations import recordings_of
from earmark.data.clips import Corpus
from earmark.data.sounds import sounds_of
from earmark.data.windowing import median_rate, read_headers
from earmark.errors import AudioError
from earmark.learners.base import Training
from earmark.learners.frames.grid import WINDOW_FRAMES, choose_grid, mark_seconds, rate_for_bands
from earmark.learners.frames.timeline import Timeline, cut_pieces, sample_pieces
from earmark.learners.recipe import Recipe
from earmark.model.base import Record
from earmark.progress import count, log
from earmark.tasks.choice import trainable_classes

_MOST_FRAMES, _MOST_CELLS = 240_000, 2**24


def prepare_timeline(
    corpus: Corpus, recipe: Recipe, longest: int = WINDOW_FRAMES[-1], classes: list[str] | None = None
) -> tuple[LogMel, Timeline]:
    """Windows have at most `longest` frames. Of a large corpus a sample is taken, and only that is decoded."""
    assert recipe.task
    headers = read_headers(corpus)
    recordings = recordings_of(corpus.clips, complete=recipe.complete)
    rate = recipe.rate or rate_for_bands(median_rate(headers, recipe.max_rate), recordings)
    lengths = list(mark_seconds(recordings).values())
    seconds_of = [header.seconds for header in headers.values()]
    features, grid = choose_grid(recipe.features, rate, lengths, seconds_of, recipe.clip_seconds, longest)
    step = grid.step_seconds

    budget = min(
        _MOST_FRAMES, _MOST_CELLS // len(classes or trainable_classes(corpus.clips, corpus.source, recipe.task))
    )
    wanted, left = [], 2 * budget * step
    for at in torch.randperm(len(recordings)).tolist():
        if recordings[at].annotations or left > 0:
            wanted.append(at)
            left -= 0 if recordings[at].annotations else headers[recordings[at].clip.path].seconds
    by_clip = {recordings[at].clip: recordings[at] for at in sorted(wanted)}
    sounds = sounds_of(corpus.having(by_clip), rate)
    heard = [by_clip[sound.clip] for sound in sounds]
    for recording, sound in zip(heard, sounds, strict=True):
        for late in (each for each in recording.annotations if each.start >= sound.seconds):
            corpus.skipped.add(AudioError(f"{sound.clip} from {late.start:g} s: it ends at {sound.seconds:g} s"))

    pieces = sample_pieces(list(cut_pieces(heard, sounds, grid)), budget * grid.step)
    labelled = [clip for clip in corpus.clips if clip.label]
    stated = {name for piece in pieces for each in piece.annotations for name in each.present}
    usable = [clip for clip in labelled if stated.intersection(clip.labels)]
    timeline = Timeline(pieces, classes or trainable_classes(usable, corpus.source, recipe.task), grid)
    seconds, total = len(timeline.places) * step, sum(seconds_of)
    log.info(
        "%s and %s, in %.1f minutes of sound%s. Scoring every %.3g ms, up to %g kHz.",
        *(count(len(timeline.marks), "mark"), count(sum(not clip.is_span for clip in labelled), "labelled file")),
        *(seconds / 60, f" drawn from {total / 60:.0f}" if seconds < 0.9 * total else "", 1000 * step, rate / 2000),
    )
    return features, timeline


def record_of(timeline: Timeline, training: Training) -> Record:
    labelled = {piece.sound.digest for piece in timeline.pieces if piece.annotations}
    unlabelled = {piece.sound.digest for piece in timeline.pieces} - labelled
    return Record(training.recipe.spec(), training.seed, sorted(labelled), sorted(unlabelled))
