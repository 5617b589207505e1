"""Commands for studies and statistics."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import earmark
from earmark.cli import options as o
from earmark.cli.console import duration, print_json, print_table
from earmark.errors import EarmarkError
from earmark.progress import count


def study(
    study: Annotated[str, Argument(help="A study from `earmark list`, or a TOML file.")],
    data: Annotated[Path, Option(help="The clips, as for train.")],
    out: Annotated[Path, Option(help="The folder for results; a killed study resumes from it.")],
    dry_run: Annotated[bool, Option("--dry-run", help="List the runs and estimate the time.")] = False,
    device: o.Device = "auto",
    jobs: o.Jobs = 1,
    ray: o.Ray = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Run a grid over folds and seeds: scores.csv, predictions.csv, report.html."""
    if dry_run:
        runs = earmark.plan_study(study, data, out, device=device)
        rows = [(r.system, r.fold, r.seed, r.steps, "done" if r.done else duration(r.seconds)) for r in runs]
        print_table(["system", "fold", "seed", "steps", "time"], rows)
        print(f"{count(len(runs), 'run')}; those left would take about {duration(sum(r.seconds for r in runs))} here.")
        return
    outcome = earmark.study(study, data, out, device=device, jobs=jobs, ray=ray, overwrite=overwrite)
    summaries = [
        (s.system.name, s.accuracy, s.macro_f1, len(s.results), duration(s.seconds)) for s in outcome.summaries
    ]
    print_table(["system", outcome.measure_in_words, "macro F1", "runs", "time a run"], summaries)
    print(f"The report is {out / 'report.html'}.")
    if outcome.failures:
        raise EarmarkError(
            f"{count(len(outcome.failures), 'run')} failed; scores.csv says why. Run this again to retry."
        )


def tune(
    data: o.SeveralData,
    out: Annotated[Path, Option(help="The recipe to write, for `train --recipe`.")],
    search: Annotated[
        list[str] | None,
        Option(metavar="KEY=LOW..HIGH|A,B", help="A setting to search; may be repeated. Default: the usual ones."),
    ] = None,
    trials: Annotated[int, Option(help="Settings to try.")] = 24,
    folds: Annotated[int, Option(help="Folds to make where the data has none.")] = 3,
    unlabelled: o.Unlabelled = None,
    recipe: o.Recipe = None,
    method: o.Method = None,
    network: o.Network = None,
    settings: o.Set = None,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    jobs: o.Jobs = 1,
    ray: o.Ray = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Search for better settings, by cross-validation. Run it again to resume after a kill."""
    found = earmark.tune(
        data,
        out,
        search=o.parsed(search),
        trials=trials,
        folds=folds,
        recipe=recipe,
        method=method,
        network=network,
        unlabelled=unlabelled,
        settings=o.parsed(settings),
        seed=seed,
        jobs=jobs,
        ray=ray,
        device=device,
        overwrite=overwrite,
    )
    print(f"{found}\nSaved {out}.")


def compare(
    table: Annotated[Path, Argument(help="One row per case, one column per system; or a study's scores.csv.")],
    control: Annotated[str | None, Option(help="The column that the others are tested against.")] = None,
    case: Annotated[str | None, Option(help="The column that names the cases, if it is not found.")] = None,
    alpha: Annotated[float, Option(help="The significance level.")] = 0.05,
    lower_is_better: Annotated[bool, Option("--lower-is-better", help="For errors or times.")] = False,
    json: o.Json = False,
) -> None:
    """Test whether the systems in a table differ."""
    found = earmark.compare(table, control=control, case=case, alpha=alpha, lower_is_better=lower_is_better)
    if json:
        print_json(found)
        return
    kruskal, dunn = found.kruskal_wallis, found.bonferroni_dunn
    means = [
        (name, s["mean"], *s["interval"], f"{kruskal['mean_ranks'][name]:.2f}") for name, s in found.systems.items()
    ]
    print_table(["system", "mean", f"{1 - alpha:.0%} interval from", "to", "mean pooled rank"], means)
    pairs = [
        (
            f"{t['a']} against {t['b']}",
            f"{t['wins']}/{t['ties']}/{t['losses']}",
            t["lead"],
            f"{t['p']:.4f}",
            f"{t['p_holm']:.4f}",
        )
        for t in found.wilcoxon
    ]
    print_table(["Wilcoxon", "win/tie/loss", "lead", "p", "p, Holm"], pairs)
    print(f"Kruskal-Wallis: H = {kruskal['H']:.2f}, p = {kruskal['p']:.2g}")
    if found.friedman:
        print(f"Friedman: {found.friedman['statistic']:.2f}, p = {found.friedman['p']:.2g}")
    print(f"Bonferroni-Dunn against {found.control}: critical difference {dunn['critical_difference']:.2f}", end="; ")
    better, worse = (", ".join(dunn[side]) or "none" for side in ("better", "worse"))
    print(f"better than it: {better}; worse: {worse}\n", *found.conclusions, sep="\n")


def list_components(markdown: Annotated[bool, Option("--markdown", help="The whole reference page.")] = False) -> None:
    """List recipes, methods, networks, augmentations, attacks and studies, with their settings."""
    from earmark.catalogue import reference

    if markdown:
        print(reference())
        return
    for title, entries in earmark.list_components().items():
        print(f"{title}:")
        for name, entry in entries.items():
            print(f"  {name:<28} {entry.about}")
            if entry.settings:
                print(" " * 30, *(f"{key}={default}" for key, (default, _) in entry.settings.items()))
        print()
