"""Tests of whether systems differ, given each one's score on the same cases."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from earmark.errors import EarmarkError, unknown
from earmark.limits import MAX_SYSTEMS

Values = NDArray[np.float64]
_MOST_EXACT, _MOST_NAMED = 16, 6


@dataclass(frozen=True)
class Comparison:
    """Higher ranks are better. `wilcoxon` has each pair, or each system against the control if one was named."""

    cases: int
    alpha: float
    control: str
    systems: dict[str, dict[str, Any]]
    wilcoxon: list[dict[str, Any]]
    kruskal_wallis: dict[str, Any]
    bonferroni_dunn: dict[str, Any]
    friedman: dict[str, Any] | None
    conclusions: list[str]


def compare_scores(
    scores: Mapping[str, Sequence[float]],
    *,
    control: str | None = None,
    alpha: float = 0.05,
    lower_is_better: bool = False,
) -> Comparison:
    names = list(scores)
    if not 0 < alpha < 1:
        raise EarmarkError(f"alpha must lie between 0 and 1, not {alpha}.")
    if not 2 <= len(names) <= MAX_SYSTEMS:
        raise EarmarkError(f"A comparison needs 2 to {MAX_SYSTEMS} systems, not {len(names)}.")
    if len(sizes := {len(column) for column in scores.values()}) > 1 or min(sizes) < 2:
        raise EarmarkError("A comparison needs two cases or more, and a score from every system on each.")
    if control is not None and control not in names:
        raise unknown("control", control, names)
    given = np.array([scores[name] for name in names], float)
    if not np.isfinite(given).all():
        raise EarmarkError("Every score must be a finite number.")
    table = -given if lower_is_better else given
    pairs = [(name, control) for name in names if name != control] if control else list(combinations(names, 2))
    tests = [{"a": a, "b": b, **_wilcoxon(table[names.index(a)], table[names.index(b)], alpha)} for a, b in pairs]
    for test, corrected in zip(tests, holm([test["p"] for test in tests]), strict=True):
        test |= {"p_holm": corrected, "differs": corrected < alpha}
    pooled = stats.rankdata(table).reshape(table.shape)
    systems = {
        name: {"mean": float(row.mean()), "interval": interval(row, alpha)}
        for name, row in zip(names, given, strict=True)
    }
    statistic, p = stats.kruskal(*table) if np.ptp(table) else (0.0, 1.0)
    kruskal = {
        "H": float(statistic),
        "p": float(p),
        "mean_ranks": dict(zip(names, pooled.mean(1).tolist(), strict=True)),
    }
    dunn = _bonferroni_dunn(pooled, names, control or names[0], alpha)
    friedman, words = _friedman(table, names, alpha), _conclusions(tests, table.shape[1], alpha)
    if friedman and friedman["p"] < alpha and not any(test["differs"] for test in tests):
        words.insert(0, _by_ranks(friedman))
    return Comparison(table.shape[1], alpha, control or names[0], systems, tests, kruskal, dunn, friedman, words)


def shared_folds(systems: Sequence[Collection[str]]) -> list[str]:
    """Those of the first system's folds that every system finished: only they can be paired."""
    return [fold for first in systems[:1] for fold in first if all(fold in folds for folds in systems)]


def interval(values: Values, alpha: float = 0.05) -> tuple[float, float]:
    """Student's interval for the mean."""
    half = stats.t.ppf(1 - alpha / 2, len(values) - 1) * values.std(ddof=1) / np.sqrt(len(values))
    return float(values.mean() - half), float(values.mean() + half)


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    corrected = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1)).clip(max=1)
    return corrected[np.argsort(order)].tolist()


def _wilcoxon(a: Values, b: Values, alpha: float) -> dict[str, Any]:
    # Rounding keeps 0.94 - 0.88 tied with 0.86 - 0.80, as it is on paper.
    gaps = np.round((a - b) / (np.abs([a, b]).max() or 1), 12)
    signed = np.sign(gaps[gaps != 0]) * stats.rankdata(np.abs(gaps[gaps != 0]))
    if len(signed) < 2:
        p = 1.0
    elif len(signed) <= _MOST_EXACT:  # exact even with ties, which `stats.wilcoxon` is only for fewer cases
        p = stats.permutation_test([signed], np.sum, permutation_type="samples", n_resamples=np.inf).pvalue
    else:
        p = stats.wilcoxon(signed).pvalue
    return {
        "wins": int((gaps > 0).sum()),
        "ties": int((gaps == 0).sum()),
        "losses": int((gaps < 0).sum()),
        "lead": float((a - b).mean()),
        "interval": interval(a - b, alpha) if len(a) > 2 else None,  # from two cases it spans all that could be
        "rank_lead": float(signed.sum()),
        "statistic": float(np.abs(signed).sum() - abs(signed.sum())) / 2,
        "p": float(p),
    }


def _bonferroni_dunn(pooled: Values, names: list[str], control: str, alpha: float) -> dict[str, Any]:
    """On the pooled ranks of Kruskal-Wallis, whose variance already allows for ties."""
    error = np.sqrt(pooled.var(ddof=1) * 2 / pooled.shape[1])
    critical = float(stats.norm.isf(alpha / (2 * (len(names) - 1))) * error)
    gaps = dict(zip(names, (pooled.mean(1) - pooled[names.index(control)].mean()).tolist(), strict=True))
    del gaps[control]
    better, worse = ([name for name in gaps if sign * gaps[name] > critical] for sign in (1, -1))
    differs = [name for name in gaps if name in better + worse]
    return {"critical_difference": critical, "rank_gaps": gaps, "differs": differs, "better": better, "worse": worse}


def _friedman(table: Values, names: list[str], alpha: float) -> dict[str, Any] | None:
    """With Nemenyi's critical difference between any two mean ranks. Needs three systems."""
    systems, cases = table.shape
    if systems < 3:
        return None
    statistic, p = stats.friedmanchisquare(*table) if np.ptp(table, axis=0).any() else (0.0, 1.0)
    critical = stats.studentized_range.isf(alpha, systems, np.inf) * np.sqrt(systems * (systems + 1) / (12 * cases))
    ranks = dict(zip(names, stats.rankdata(table, axis=0).mean(1).tolist(), strict=True))
    return {"statistic": float(statistic), "p": float(p), "mean_ranks": ranks, "critical_difference": float(critical)}


def _by_ranks(friedman: dict[str, Any]) -> str:
    """What can still be said where there are too many pairs, or too few cases, for the paired test."""
    ranks = friedman["mean_ranks"]
    best = max(ranks, key=ranks.get)
    behind = [name for name, rank in ranks.items() if ranks[best] - rank > friedman["critical_difference"]]
    lead = f" By Nemenyi's test, {best} ranks above: {'; '.join(behind)}." if behind else ""
    return f"The systems are not all alike (Friedman, p = {friedman['p']:.2g}).{lead}"


def _conclusions(tests: list[dict[str, Any]], cases: int, alpha: float) -> list[str]:
    words = []
    for test in (test for test in tests if test["differs"]):
        better, worse = (test["a"], test["b"]) if test["rank_lead"] > 0 else (test["b"], test["a"])
        words.append(f"{better} is better than {worse} (corrected p = {test['p_holm']:.2g}).")
    alike = [f"{test['a']} and {test['b']}" for test in tests if not test["differs"]]
    if alike:
        few = "; ".join(alike) if len(alike) <= _MOST_NAMED else f"the other {len(alike)} pairs"
        pairs = few if words or len(alike) == 1 else "any pair"
        words.append(f"Cannot be told apart by the paired test: {pairs}.")
    if len(tests) * 2.0 ** (1 - cases) >= alpha:
        words.append(f"With only {cases} cases, even winning them all could not reach a corrected p < {alpha:g}.")
    return words
