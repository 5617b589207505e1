"""`earmark study`."""

import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from earmark.data.clips import Corpus
from earmark.data.reader import Data, read_corpus
from earmark.files import PathLike, exclusive, write_file, writing
from earmark.jobs import Lost, Workers
from earmark.outputs import check_output
from earmark.progress import count, log, track
from earmark.studies.design import Design, Study, read_design, systems_of
from earmark.studies.estimate import estimate_seconds
from earmark.studies.folds import make_folds
from earmark.studies.report import write_report
from earmark.studies.results import StudyResults
from earmark.studies.runs import FORMAT, Result, Run, checkpoint_of, failure, headline, plan_runs
from earmark.studies.tuning import tuned_and_executed

_WRITTEN = ("scores.csv", "predictions.csv", "report.html")


@dataclass(frozen=True)
class PlannedRun:
    """`seconds` is an estimate for this machine, and 0 for a run that is done."""

    system: str
    fold: str
    seed: int
    steps: int
    done: bool
    seconds: float


def study(
    study: Study,
    data: Data,
    out: PathLike,
    *,
    device: str = "auto",
    jobs: int = 1,
    ray: str | None = None,
    overwrite: bool = False,
) -> StudyResults:
    """Run a study's grid over folds and seeds, and write `scores.csv`, `predictions.csv` and `report.html` in `out`.

    Finished runs are never repeated; failed ones are recorded, and tried again next time. `ray` is a cluster's address.
    """
    workers = Workers(device, jobs, ray)
    out, folder = Path(out), Path(out).absolute() / "runs"
    design, corpus, runs = _plan(study, data)
    # Tables from before the cache knew them, or from another machine, are the study's own if they can be made again.
    known = StudyResults(design, corpus, runs, _finished(runs, folder))
    for name in _WRITTEN:
        check_output(out / name, corpus.files, overwrite=overwrite or known.would_write(out / name))
    with exclusive(out):
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        results = _finished(runs, folder)
        todo = list({run.key: run for run in runs if run.key not in results}.values())
        log.info("%s, of which %d to do.", count(len(runs), "run"), len(todo))
        for at, outcome in track(workers.map(partial(tuned_and_executed, folder=folder), todo), "Running", len(todo)):
            run, result = todo[at], failure(outcome.error) if isinstance(outcome, Lost) else outcome
            write_file(folder / f"{run.key}.json", json.dumps(result))
            results[run.key] = result
            if "error" in result:
                log.warning("%s failed. %s", run, result["error"])
            else:
                checkpoint_of(run, folder).unlink(missing_ok=True)
                log.info("%s: %.1f%% in %.0f s", run, 100 * headline(result), result["seconds"])
        done = StudyResults(design, corpus, runs, results)
        done.write_tables(out)
        write_report(done, out / "report.html")
    return done


def plan_study(study: Study, data: Data, out: PathLike | None = None, *, device: str = "auto") -> list[PlannedRun]:
    """List a study's runs and estimate their times, writing nothing to `out`."""
    *_, runs = _plan(study, data)
    done = _finished(runs, Path(out) / "runs") if out else {}
    todo = [run for run in runs if run.key not in done]
    seconds = dict(zip((run.key for run in todo), estimate_seconds(todo, device), strict=True))
    return [
        PlannedRun(run.system.name, run.fold.name, run.seed, run.steps, run.key in done, seconds.get(run.key, 0.0))
        for run in runs
    ]


def _plan(study: Study, data: Data) -> tuple[Design, Corpus, list[Run]]:
    design, corpus = read_design(study), read_corpus(data)
    corpus = corpus.having(replace(clip, path=clip.path.absolute()) for clip in corpus.clips)
    folds = len(design.folds or {clip.fold for clip in corpus.clips} - {""}) or design.fold_count
    systems = systems_of(design, corpus, folds)
    runs = plan_runs(design, systems, *make_folds(corpus, design))
    corpus.skipped.report()
    place = {system.name: number for number, system in enumerate(systems)}
    return design, corpus, sorted(runs, key=lambda run: place[run.system.name])


def _finished(runs: list[Run], folder: Path) -> dict[str, Result]:
    results = {}
    for key in {run.key for run in runs}:
        try:
            result = json.loads((folder / f"{key}.json").read_bytes())
        except (FileNotFoundError, ValueError):
            continue
        if isinstance(result, dict) and result.get("format") == FORMAT and "scores" in result:
            results[key] = result
    return results
