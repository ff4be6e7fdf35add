"""New rows and columns of a probability matrix, their covariates, and its held-out scores."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score

import smmk
from smmk import ProbabilityMatrix, plots
from smmk.datasets import load_senate, make_probability_matrix

LADDER = {"rank": 2, "loss": "logistic", "directions": "shared"}
PUBLISHED = {"rank": 2, "lam": 1e-5, "H": 10, "loss": "hinge", "directions": "separate"}
BOTH = pytest.mark.parametrize("options", [{}, LADDER], ids=["posterior", "ladder"])


def log_loss(p, y):
    p, y = np.broadcast_arrays(np.asarray(p, float), np.asarray(y, float))
    return -np.log(np.where(y == 1, p, 1 - p))[~np.isnan(y)].mean()


@pytest.fixture(scope="module")
def votes():
    return load_senate().Y.iloc[:, ::5]


@pytest.fixture(scope="module")
def model(votes):
    return ProbabilityMatrix(random_state=0).fit(votes[1::2])


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {"age": rng.normal(50, 10, 200), "group": rng.choice(list("abc"), 200)},
        [f"p{k}" for k in range(200)],
    )
    design = np.c_[(people.age - 50) / 10, people.group == "b", rng.normal(0, 0.5, 200)]
    P = expit(design @ rng.normal(0, 1.5, (3, 25)) + rng.normal(size=25))
    answers = pd.DataFrame(rng.random(P.shape) < P, people.index, [f"q{k}" for k in range(25)])
    return answers, people


@pytest.mark.parametrize("options", [{}, LADDER, PUBLISHED])
def test_a_new_row_starts_at_the_column_means_and_learns_quickly(votes, options):
    fitted, new = ProbabilityMatrix(**options, random_state=0).fit(votes[1::2]), votes[::2]
    order = np.random.default_rng(0).random(new.shape).argsort(axis=1)
    rest = new.where(order >= 50)
    none, some, many = (
        log_loss(fitted.predict_rows(new.where(order < k)), rest) for k in (0, 8, 50)
    )
    assert none < 1.04 * log_loss((votes[1::2].sum() + 1) / (votes[1::2].count() + 2), rest)
    assert many < some < (0.3 if options is PUBLISHED else 0.27)


def test_every_form_of_a_new_row(votes, model):
    names, places = votes.columns[[40, 3, 7]], [40, 3, 7]
    row = np.full(votes.shape[1], np.nan)
    row[places] = 1, 0, 1
    stored = sparse.csr_array(([1, -1, 1], ([0, 0, 0], places)), (1, len(row)))
    forms = [
        stored,
        sparse.coo_array(([1, 0, 1], (places,)), row.shape),
        (["new"] * 3, names, [1, 0, 1]),
        ([0] * 3, places, [True, False, True]),
        pd.Series([1, 0, 1], names),
        dict(zip(names, [1, 0, 1], strict=True)),
        pd.DataFrame([[1, 0, 1]], columns=names),
        pd.Series(row, votes.columns)[::-1],
        np.ma.masked_invalid(row),
    ]
    expected = model.predict_rows(row)
    assert expected.columns.equals(votes.columns)
    for form in forms:
        np.testing.assert_array_equal(model.predict_rows(form), expected)
    likes = sparse.csr_array(([1, 1], ([0, 0], [40, 7])), (1, len(row)))
    np.testing.assert_array_equal(
        model.predict_rows(likes), model.predict_rows(np.where(row == 1, 1, np.nan))
    )
    for bad, message in [({"no such vote": 1}, "no column"), (pd.Series([1, 0]), "label them")]:
        with pytest.raises(ValueError, match=message):
            model.predict_rows(bad)


def test_a_new_row_does_not_depend_on_its_batch(votes, model):
    together = model.predict_rows(votes[:6:2])
    assert together.index.equals(votes.index[:6:2])
    np.testing.assert_allclose(model.predict_rows(votes.iloc[2]), together[1:2], atol=1e-12)


def test_new_columns_are_the_new_rows_of_the_transpose(votes):
    old, new = votes.iloc[:, 10:], votes.iloc[:, :10].mask(np.indices((len(votes), 10))[0] % 2 == 0)
    found = ProbabilityMatrix(random_state=0).fit(old).predict_columns(new.dropna(how="all"))
    expected = ProbabilityMatrix(random_state=0).fit(old.T).predict_rows(new.T).T
    assert found.index.equals(votes.index) and found.columns.equals(new.columns)
    assert abs(found - expected).mean(axis=None) < 0.025


def test_thin_rows_of_the_fit_are_treated_as_new_ones_are(votes):
    thin = votes[::2].where(np.random.default_rng(0).random(votes[::2].shape) < 0.04)
    thin.iloc[0] = np.nan
    model = ProbabilityMatrix(n_draws=1000, random_state=0)
    found = model.fit(pd.concat([thin, votes[1::2]])).probability_
    model.fit(votes[1::2])
    assert abs(found[: len(thin)] - model.predict_rows(thin)).mean(axis=1).max() < 0.08


@BOTH
def test_covariates_alone_match_a_regression_for_each_column(survey, options):
    answers, people = survey
    fitted = ProbabilityMatrix(**options, random_state=0).fit(answers[:100], row_covariates=people)
    found = fitted.predict_rows(row_covariates=people[100:])
    design = pd.get_dummies(people.assign(age=(people.age - 50) / 10))
    regressions = [LogisticRegression().fit(design[:100], y) for _, y in answers[:100].items()]
    theirs = np.column_stack([own.predict_proba(design[100:])[:, 1] for own in regressions])
    assert found.index.equals(people.index[100:])
    assert log_loss(found, answers[100:]) < (1.03 if options else 1) * log_loss(
        theirs, answers[100:]
    )
    # Triplets cannot list a row without entries, so the covariates add it.
    listed = answers[:100].stack().rename_axis(["row", "column"]).rename("value").reset_index()
    inside = ProbabilityMatrix(**options, random_state=0).fit(listed, row_covariates=people)
    inside = inside.probability_.loc[found.index, found.columns]
    assert abs(inside - found).mean(axis=None) < 0.04


def test_covariates_go_by_name_in_any_units(survey):
    answers, people = survey
    expected = ProbabilityMatrix(random_state=0).fit(answers, row_covariates=people)
    shuffled = people.sample(frac=1, random_state=0)
    found = ProbabilityMatrix(random_state=0).fit(answers, row_covariates=shuffled)
    pd.testing.assert_frame_equal(found.probability_, expected.probability_)
    turned = ProbabilityMatrix(random_state=0).fit(
        answers.T, column_covariates=shuffled.assign(age=shuffled.age * 3e7 + 1e9)
    )
    new = people[:20].assign(age=people.age * 3e7 + 1e9)[["group", "age"]]
    difference = turned.predict_columns(column_covariates=new).T - expected.predict_rows(
        row_covariates=people[:20]
    )
    assert abs(difference).mean(axis=None) < 0.02


def test_covariates_that_do_not_fit_are_refused(survey, model):
    answers, people = survey
    fitted = ProbabilityMatrix(random_state=0).fit(answers, row_covariates=people)
    listed = answers.stack().rename_axis(["row", "column"]).rename("value").reset_index()
    for call, message in [
        (lambda: ProbabilityMatrix().fit(answers, row_covariates=people[1:]), "the row 'p0'"),
        (lambda: ProbabilityMatrix().fit(listed, row_covariates=people.age.to_numpy()), "Index it"),
        (lambda: ProbabilityMatrix().fit(answers, row_covariates=people.age * np.nan), "every"),
        (lambda: fitted.predict_rows(answers[:2]), "fitted with row_covariates"),
        (lambda: fitted.predict_rows(row_covariates=people.assign(group="z")), "new_levels"),
        (lambda: fitted.cross_validate(answers, row_covariates=people.assign(age=1)), "the same"),
        (lambda: model.predict_rows(row_covariates=people), "without row_covariates"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_score_is_the_log_likelihood_of_the_entries_given(votes, model):
    part = votes[1::2].iloc[::-3, 5:20]
    expected = -log_loss(model.probability_.loc[part.index, part.columns], part)
    listed = part.stack().dropna().rename_axis(["row", "column"]).rename("value").reset_index()
    assert model.score(part) == pytest.approx(expected) == model.score(listed)
    assert len(plots.plot_reliability(model, listed, bins=4).lines[1].get_xdata()) == 4


@BOTH
@pytest.mark.parametrize("over", ["entries", "rows", "columns"])
def test_cross_validation_finds_nothing_in_a_random_network(over, options):
    Y = np.triu(np.random.default_rng(0).random((30, 30)) < 0.5, 1)
    found = smmk.cross_validate(ProbabilityMatrix(**options, random_state=0), Y | Y.T, over=over)
    assert 0.68 < found.scores.estimate["log loss"] < 0.72
    assert not found.predictions.duplicated(["row", "column"]).any()


def test_cross_validation_names_its_entries_and_knows_its_data(votes):
    Y = votes.iloc[:, :40]
    fitted = ProbabilityMatrix(random_state=0).fit(Y)
    by_entry, blind, told = (
        fitted.cross_validate(Y[::-1], **options)
        for options in ({}, {"over": "rows", "known": 0}, {"over": "rows", "known": 5})
    )
    losses = [found.scores.estimate["log loss"] for found in (by_entry, told, blind)]
    assert losses == sorted(losses) and losses[0] < 0.3 and losses[2] > 0.4
    lines = told.predictions.set_index(["row", "column"])
    assert (Y.stack()[lines.index] == lines.observed).all()
    assert (lines.groupby("row").fold.nunique() == 1).all()
    assert len(lines) == (Y.count(axis=1) - 5).clip(lower=0).sum()
    assert "cross-validation" in fitted.summary().as_text()
    plots.plot_reliability(fitted)
    with pytest.raises(ValueError, match="same Y"):
        fitted.cross_validate(1 - Y)


@BOTH
def test_intervals_hold_the_estimate_under_its_labels(votes, options):
    fitted = ProbabilityMatrix(**options, random_state=0).fit(votes)
    whole = fitted.intervals(votes).to_frame().set_index(["row", "column"])
    some = fitted.intervals(votes, votes.index[3], votes.columns[:4], level=0.5).to_frame()
    wide = whole.loc[list(zip(some.row, some.column, strict=True))].reset_index()
    np.testing.assert_allclose(whole.estimate, fitted.probability_.stack())
    assert whole.estimate.between(whole.low, whole.high).all()
    assert (wide.low <= some.low).all() and (some.high <= wide.high).all()
    with pytest.raises(ValueError, match="larger n_draws"):
        fitted.intervals(votes, level=0.9999)


@BOTH
def test_coordinates_recover_the_true_score(options):
    data = make_probability_matrix(random_state=0)
    fitted = ProbabilityMatrix(**options, random_state=0).fit(pd.DataFrame(data.Y).add_prefix("c"))
    rows, columns = fitted.row_coordinates_, fitted.column_coordinates_
    assert columns.index[1] == "c1" and list(rows)[:2] == ["effect", "factor 1"]
    scores = (rows.drop(columns="effect") @ columns.drop(columns="effect").T).add(columns.effect)
    scores = scores.add(rows.effect, axis=0).to_numpy().ravel()
    assert np.corrcoef(scores, np.log(data.P / (1 - data.P)).ravel())[0, 1] > 0.88
    np.testing.assert_allclose(np.ptp(scores - fitted.coef_.ravel()), 0, atol=0.02)


def test_numbered_covariates_are_never_paired_with_the_wrong_rows(survey):
    answers, people = (table.reset_index(drop=True) for table in survey)
    fit, shuffled = ProbabilityMatrix(random_state=0).fit, answers.sort_values("q0")
    with pytest.raises(ValueError, match="same index in different orders"):
        fit(shuffled, row_covariates=people)
    for Y, table in [(shuffled, people.age[shuffled.index].to_numpy()), (answers[20:], people.age)]:
        expected = fit(Y, row_covariates=people.age[Y.index]).probability_
        pd.testing.assert_frame_equal(fit(Y, row_covariates=table).probability_, expected)


def test_covariates_keep_what_a_cluster_of_rows_could_explain(votes):
    party = load_senate().party.replace("Indep", "D")
    fitted = ProbabilityMatrix(random_state=0).fit(votes[::2], row_covariates=party)
    by_party = votes[::2].groupby(party)
    means = ((by_party.sum() + 0.25) / (by_party.count() + 0.5)).loc[party[1::2]]
    found = fitted.predict_rows(row_covariates=party[1::2])
    assert log_loss(found, votes[1::2]) < 1.04 * log_loss(means, votes[1::2])


def test_one_rows_covariates_and_dates_and_wild_values(survey):
    answers, people = survey
    fitted = ProbabilityMatrix(random_state=0).fit(answers, row_covariates=people)
    expected = fitted.predict_rows(answers[3:4], row_covariates=people)
    for line in (people.iloc[3], people.iloc[3].to_dict()):
        found = fitted.predict_rows(answers.iloc[3], row_covariates=line)
        pd.testing.assert_frame_equal(found, expected)
    with pytest.warns(UserWarning, match="1e.37 for 'age'"):
        found = fitted.predict_rows(row_covariates={"age": 1e37, "group": "a"})
    usual = fitted.predict_rows(row_covariates={"age": people.age.mean(), "group": "a"})
    np.testing.assert_allclose(found, usual)

    expected = fitted.predict_rows(row_covariates=people)
    born = people.assign(age=pd.Timestamp("2020") - pd.to_timedelta(365 * people.age, "D"))
    wild = people.assign(age=people.age.mask(people.index == "p0", 99999))
    by_date = ProbabilityMatrix(random_state=0).fit(answers, row_covariates=born)
    with pytest.warns(UserWarning, match="the row 'p0'"):
        clipped = ProbabilityMatrix(random_state=0).fit(answers, row_covariates=wild)
    for model, table in [(by_date, born), (clipped, people)]:
        assert abs(model.predict_rows(row_covariates=table) - expected).mean(axis=None) < 0.025
    clipped.intervals(row_covariates=wild)


def test_score_takes_any_part_of_a_network_as_it_stands():
    rng, nodes = np.random.default_rng(0), [f"n{k}" for k in range(80)]
    edges = np.triu(rng.random((80, 80)) < 0.1, 1)
    Y = pd.DataFrame(edges | edges.T, nodes, nodes, float).mask(np.eye(80, dtype=bool))
    fitted = ProbabilityMatrix(random_state=0).fit(Y)
    scattered = rng.random(Y.shape) < 0.03
    for part in (Y.iloc[:10, 10:], Y.iloc[:, ::-1], Y.where(scattered)):
        p = fitted.probability_.loc[part.index, part.columns]
        assert fitted.score(part) == pytest.approx(-log_loss(p, part), rel=0.02)
    both_ways = fitted.score([("n1", "n2", 1), ("n2", "n1", 0)])
    assert both_ways == pytest.approx(-log_loss(fitted.predict_proba("n1", "n2"), [1, 0]))
    with pytest.raises(ValueError, match="each edge listed once"):
        ProbabilityMatrix(unstored="zero").fit([(a, b, 1) for a, b in np.argwhere(edges)])


def test_what_likes_leave_out(survey):
    answers = survey[0].reset_index(drop=True)
    likes = sparse.csr_array(answers.to_numpy())
    fitted = ProbabilityMatrix(unstored="zero", random_state=0).fit(likes)
    expected = np.log(fitted.predict_proba([5, 6], [0, 3])).mean()
    assert fitted.score([(5, 0, 1), (6, 3, 1)]) == pytest.approx(expected)
    for Y in ({0: 1, 1: 1}, [("new", 0, 1), ("new", 1, 1)]):
        np.testing.assert_array_equal(
            fitted.predict_rows(Y), fitted.predict_rows(np.arange(25) < 2)
        )
    dense = ProbabilityMatrix(random_state=0).fit(answers[:100])
    assert dense.score(answers[:10]) == pytest.approx(
        -log_loss(dense.probability_[:10], answers[:10])
    )
    for Y, message in [(answers[90:110], "had no '100'"), (likes[:100], "all ones")]:
        with pytest.raises(ValueError, match=message):
            dense.score(Y)


@pytest.mark.parametrize("over", ["entries", "rows"])
def test_fold_labels_follow_the_matrix_beside_them(survey, over):
    Y = survey[0][:40]
    folds = 1 * (np.indices(Y.shape)[0] >= 10)
    cv = folds if over == "entries" else folds[:, 0]
    found = ProbabilityMatrix(random_state=0).fit(Y).cross_validate(Y[::-1], over=over, cv=cv)
    assert set(Y.index[30:]) in found.predictions.groupby("fold").row.agg(set).tolist()


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("cv", [2, 3])
@pytest.mark.filterwarnings("ignore:Y's rows could go")
def test_cross_val_score_scores_new_rows(labelled, cv):
    Y = make_probability_matrix((100, 40), random_state=0).Y
    model = ProbabilityMatrix(random_state=0)
    found = -cross_val_score(model, pd.DataFrame(Y) if labelled else Y, cv=cv, error_score="raise")
    own = smmk.cross_validate(model, Y, over="rows", cv=KFold(cv)).scores.estimate["log loss"]
    assert found.mean() == pytest.approx(own, abs=0.02) and own < 0.65


@pytest.mark.filterwarnings("error")
def test_further_draws_of_the_same_rows_are_not_new_rows():
    data = make_probability_matrix((60, 40), random_state=0)
    model = ProbabilityMatrix(random_state=0).fit(data.Y)
    again = np.random.default_rng(1).random(data.P.shape) < data.P
    for Y in (data.Y, again, np.where(np.isnan(data.Y), ~again, np.nan)):
        assert model.score(Y) == pytest.approx(-log_loss(model.probability_, Y))
