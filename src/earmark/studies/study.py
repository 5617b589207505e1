"""`earmark study`."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from earmark.corpus.reader import Data, read_corpus
from earmark.errors import EarmarkError
from earmark.files import PathLike, exclusive, write_file, writing
from earmark.progress import count, log, track
from earmark.studies.design import Design, read_design, systems_of
from earmark.studies.estimate import estimate_seconds
from earmark.studies.executors import checkpoint_of, locally, on_ray
from earmark.studies.folds import make_folds
from earmark.studies.outcome import Outcome
from earmark.studies.report import write_report
from earmark.studies.runs import FORMAT, Result, Run, plan_runs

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
    study: PathLike, data: Data, out: PathLike, *, device: str = "auto", jobs: int = 1, ray: str | None = None
) -> Outcome:
    """Run a study's grid over folds and seeds, and write `scores.csv`, `predictions.csv` and `report.html` in `out`.

    Finished runs are never repeated; failed ones are recorded, and tried again next time. `ray` is a cluster's address.
    """
    if jobs < 1:
        raise EarmarkError(f"jobs must be 1 or more, not {jobs}.")
    out, folder = Path(out), Path(out).absolute() / "runs"
    if not folder.is_dir() and (taken := [name for name in _WRITTEN if (out / name).exists()]):
        raise EarmarkError(f"{out} has a {taken[0]} that no study wrote. Choose another folder.")
    design, runs = _plan(study, data)
    with exclusive(out):
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        results = _finished(runs, folder)
        todo = list({run.key: run for run in runs if run.key not in results}.values())
        log.info("%s, of which %d to do.", count(len(runs), "run"), len(todo))
        finishing = on_ray(todo, ray, device) if ray and todo else locally(todo, folder, device, jobs)
        for run, result in track(finishing, "Running", len(todo)):
            write_file(folder / f"{run.key}.json", json.dumps(result))
            results[run.key] = result
            if "error" in result:
                log.warning("%s failed. %s", run, result["error"])
            else:
                checkpoint_of(run, folder).unlink(missing_ok=True)
                log.info("%s: %.1f%% in %.0f s", run, 100 * result["scores"]["accuracy"], result["seconds"])
        outcome = Outcome(design, [(run, results[run.key]) for run in runs])
        outcome.write_tables(out)
        write_report(outcome, out / "report.html")
    return outcome


def plan_study(study: PathLike, data: Data, out: PathLike | None = None, *, device: str = "auto") -> list[PlannedRun]:
    """List a study's runs and estimate their times, writing nothing to `out`."""
    _, runs = _plan(study, data)
    done = _finished(runs, Path(out) / "runs") if out else {}
    todo = [run for run in runs if run.key not in done]
    seconds = dict(zip((run.key for run in todo), estimate_seconds(todo, device), strict=True))
    return [
        PlannedRun(run.system.name, run.fold.name, run.seed, run.steps, run.key in done, seconds.get(run.key, 0.0))
        for run in runs
    ]


def _plan(study: PathLike, data: Data) -> tuple[Design, list[Run]]:
    design, corpus = read_design(study), read_corpus(data)
    corpus = corpus.having(replace(clip, path=clip.path.absolute()) for clip in corpus.clips)
    folds = len(design.folds or {clip.fold for clip in corpus.clips} - {""}) or design.fold_count
    systems = systems_of(design, corpus.layout, folds)
    runs = plan_runs(design, systems, *make_folds(corpus, design))
    corpus.skipped.report()
    place = {system.name: number for number, system in enumerate(systems)}
    return design, sorted(runs, key=lambda run: place[run.system.name])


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
