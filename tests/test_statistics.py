from itertools import product

import numpy as np
import pytest
from helpers import ROOT, real_data
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

import earmark
from earmark import EarmarkError
from earmark.evaluation.statistics import holm
from earmark.studies.compare import read_scores


@pytest.mark.parametrize(
    ("name", "h", "critical", "friedman"), [("esc10", 22.10, 14.49, 20.76), ("urbansound8k", 24.05, 14.60, 30.20)]
)
def test_the_thesis_tables(name, h, critical, friedman):
    found = earmark.compare(real_data(f"tables/attack-f1-{name}.csv"), control="none", alpha=0.1)
    figures = found.kruskal_wallis["H"], found.bonferroni_dunn["critical_difference"], found.friedman["statistic"]
    assert figures == pytest.approx((h, critical, friedman), abs=0.006) and found.bonferroni_dunn["differs"] == ["cw"]
    if name == "esc10":
        assert list(found.kruskal_wallis["mean_ranks"].values()) == pytest.approx([29.9, 36.45, 32.75, 11.5, 16.9])


@given(st.lists(st.integers(-4, 4), min_size=2, max_size=9))
def test_wilcoxon_is_exact_even_with_ties(gaps):
    [test] = earmark.compare(
        {"a": [0.8 + gap / 100 + n / 100 for n, gap in enumerate(gaps)], "b": [0.8 + n / 100 for n in range(len(gaps))]}
    ).wilcoxon
    moved = np.array([gap for gap in gaps if gap])
    ranks = rankdata(np.abs(moved))
    as_far = [abs(np.dot(signs, ranks)) >= abs(np.sign(moved) @ ranks) for signs in product([-1, 1], repeat=len(moved))]
    assert test["p"] == pytest.approx(np.mean(as_far))
    assert (test["wins"], test["ties"], test["losses"]) == ((moved > 0).sum(), gaps.count(0), (moved < 0).sum())


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def test_conclusions_in_words():
    scores = {"slow": np.arange(8) + 10.0, "quick": np.arange(8.0), "same": np.arange(8.0)}
    words = earmark.compare(scores, lower_is_better=True).conclusions
    assert (
        words[0].startswith("quick is better than slow")
        and words[-1] == "Cannot be told apart by the paired test: quick and same."
    )
    assert "only 3 cases" in earmark.compare({"a": [1, 1, 1], "b": [1, 1, 1], "c": [1, 1, 1]}).conclusions[-1]


@pytest.mark.parametrize(
    "text",
    [
        "case,A,B\nx,0.5,0.25\ny,0.75,1\n",
        "A,B\n0.5,0.25\n0.75,1\n",
        "Results, week 2;;\n\n;A;B\nx;0,5;0,25\ny;0,75;1\nMean;0,625;0,625\n",
        "fold\tA\tB\n3\t50%\t25 %\n7\t75%\t100%\n",
        "A,case,B,notes\n0.5,x,0.25,checked\n0.75,y,1,\n",
        "n,A,B\n1,0.5,0.25\n2,0.75,1\n",
        "split,A,B\n1,0.5,0.25\n2,0.75,1\nMean,0.625,0.625\n",
        "A,B,Fold,seed\n0.5,0.25,3,0\n0.75,1,7,0\n0.625,0.625,mean,\n",
        "system,fold,seed,accuracy\nA,1,0,0.25\nA,1,1,0.75\nA,2,0,0.75\nA,3,0,1\nB,2,0,1\nB,1,0,0.25\nB,3,0,\nMean,,,1",
    ],
)
def test_tables_of_scores(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    assert read_scores(tmp_path / "t.csv") == {"A": [0.5, 0.75], "B": [0.25, 1]}


def test_a_studys_own_scores_are_compared_by_system():
    found = earmark.compare(ROOT / "tests/stored/0.1.0/study/scores.csv")
    assert found.cases == 2 and len(found.systems) == 2 and found.systems["supervised"]["mean"] == 0.375


def test_a_fold_that_one_system_lacks_is_named(tmp_path, caplog):
    (tmp_path / "t.csv").write_text("system,fold,accuracy\nA,1,0.5\nA,2,0.5\nB,1,0.75\nB,2,\n")
    assert read_scores(tmp_path / "t.csv") == {"A": [0.5], "B": [0.75]}
    assert "Fold '2' was left out: the system 'B'" in caplog.text


def test_a_column_of_scores_may_be_called_system(tmp_path):
    (tmp_path / "t.csv").write_text("fold,baseline,system\n1,0.5,0.25\n2,0.75,1\n")
    assert read_scores(tmp_path / "t.csv") == {"baseline": [0.5, 0.75], "system": [0.25, 1]}


def test_a_studys_predictions_are_not_scores(tmp_path):
    (tmp_path / "t.csv").write_text("system,fold,start,confidence\nA,1,0,0.5\nB,1,0,0.75\n")
    with pytest.raises(EarmarkError, match="accuracy"):
        earmark.compare(tmp_path / "t.csv")


@pytest.mark.parametrize("rows", ["x,1,2,3\ny,,4,5\nz,1,1,1", "x,1,2,3\ny,n/a,4,5\nz,1,1,1"])
def test_a_missing_score_is_named(tmp_path, rows):
    (tmp_path / "t.csv").write_text(f"case,A,B,C\n{rows}")
    with pytest.raises(EarmarkError, match="line 3: A should be a plain number"):
        earmark.compare(tmp_path / "t.csv")


def test_ranks_speak_where_five_folds_cannot():
    """Ranks 1 to 4 on every fold: Nemenyi's 2.569 x sqrt(4 x 5 / 30) = 2.10 parts only the first and the last."""
    found = earmark.compare({name: [n + fold / 10 for fold in range(5)] for n, name in enumerate("abcd")})
    assert found.friedman["critical_difference"] == pytest.approx(2.10, abs=0.005)
    assert found.conclusions[0].endswith("d ranks above: a.")
