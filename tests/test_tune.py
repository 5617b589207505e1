import json

import numpy as np
import pytest
from helpers import CLASSES, TINY, run, sound, write

import earmark
from earmark import EarmarkError
from earmark.data.clips import Clip
from earmark.learners.recipe_files import resolve
from earmark.studies import runs, tuning
from earmark.studies.folds import Fold
from earmark.studies.space import space_of

STUNTED = {"steps": 30, "batch_size": 8, "learning_rate": 1e-7}
RATES = {"learning_rate": "1e-6..0.02"}


def test_a_clear_gain_is_written_as_a_recipe_and_a_rerun_trains_nothing(held_out, corpus, tmp_path, monkeypatch):
    options = {"method": "supervised", "settings": STUNTED, "search": RATES, "trials": 12}
    found = earmark.tune([held_out, corpus], out := tmp_path / "best.toml", **options)
    assert found.gain > max(found.noise, 0.3) and any(trial.pruned for trial in found.trials)
    assert resolve(out, {}).spec() == resolve(None, {"method": "supervised"} | STUNTED | found.settings).spec()
    monkeypatch.setattr(runs, "fit", lambda *_: pytest.fail("a run was repeated"))
    assert earmark.tune([held_out, corpus], out, **options) == found


def test_with_no_clear_gain_the_defaults_stay_and_workers_change_nothing(corpus, encoder, tmp_path, monkeypatch):
    (base := tmp_path / "base.toml").write_text(f"encoder = {json.dumps(encoder['encoder'])}")
    (out := tmp_path / "recipes" / "best.toml").parent.mkdir()
    done = run("tune", corpus, "--recipe", base, "--trials", 3, "--out", out, "--jobs", 2)
    assert "the defaults are kept" in done.stdout, done.stderr
    assert resolve(out, {}).spec() == resolve(base, {}).spec()
    monkeypatch.setenv("EARMARK_CACHE", str(tmp_path / "cache"))
    found = earmark.tune(corpus, recipe=base, trials=3)
    assert str(found) in done.stdout and "learner.ridge" in found.best.settings


def test_the_luckiest_of_equal_trials_is_seldom_taken():
    """Every trial is right at random four times in five, on clips that come in pairs from one source."""
    random, taken = np.random.default_rng(0), []
    run_of = runs.Run(
        None, Fold("1", [], [Clip(f"{n}", "a", group=f"g{n // 2}") for n in range(60)]), 0, None, [], 0, ""
    )

    def trial():
        said = np.where(random.random(30).repeat(2) < 0.8, "a", "b")
        return [(run_of, {"scores": {"confusion": []}, "predictions": [(label, 1) for label in said]})]

    for _ in range(200):
        default, best = trial(), max((trial() for _ in range(24)), key=tuning._score)
        taken.append(tuning._score(best) - tuning._score(default) > tuning._noise(best, default, 24))
    assert 0 < np.mean(taken) < 0.07


def test_inside_a_study_the_search_never_meets_the_test_fold(tmp_path, monkeypatch):
    random, seen, real = np.random.default_rng(0), [], runs.evaluate_on
    rows = [
        f"{write(tmp_path / f'{n}.wav', sound(CLASSES[n % 3], random))},{CLASSES[n % 3]},{n // 6}" for n in range(18)
    ]
    (table := tmp_path / "clips.csv").write_text("\n".join(["path,label,fold", *rows]))
    fit = runs.fit
    monkeypatch.setattr(runs, "fit", lambda *given: seen.append(given[0]) or fit(*given))
    monkeypatch.setattr(runs, "evaluate_on", lambda *given, **more: seen.append(given[1]) or real(*given, **more))
    design = {"folds": [0], "settings": {"method": "supervised", **TINY, "search": RATES}, "axes": {"tune": [2]}}
    [(_, result)] = earmark.study(design, table, tmp_path / "out").runs
    assert "tuned" in result and len(seen) > 10
    assert ["0" in {clip.fold for clip in each.clips} for each in seen] == [False] * (len(seen) - 1) + [True]


def test_the_usual_space_has_each_of_itermixups_weights():
    class Lowest:
        def suggest_float(self, key, low, high, log):
            return low

    space = space_of(resolve("jain2023", {}), {})
    assert space["method.weights"].drawn(Lowest(), "") == [0.05] * 3
    assert (space["learning_rate"].low, space["learning_rate"].high) == (0.00025, 0.004)


@pytest.mark.parametrize(
    ("search", "cause"),
    [
        ({"stepz": "1..9"}, "Did you mean 'steps'"),
        ({"method.mixupp": "0..1"}, "Did you mean 'mixup'"),
        ({"steps": "9..1"}, "LOW..HIGH"),
        ({"steps": 5}, "LOW..HIGH"),
        ({"warm_up": "0..2"}, "less than 1"),
        ({"network": ["compact", "compakt"]}, "Did you mean 'compact'"),
    ],
)
def test_a_bad_search_is_refused_before_it_runs(corpus, monkeypatch, search, cause):
    monkeypatch.setattr(tuning, "execute", lambda *_: pytest.fail("it ran"))
    with pytest.raises(EarmarkError, match=cause):
        earmark.tune(corpus, method="supervised", search=search)
