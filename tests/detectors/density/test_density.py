"""What is special to the default scorer. The contract suite covers what it shares with other detectors."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oddlot._detectors.contract import TRUST, WITHHOLD, Cause, Shape, make_rows, new_history
from oddlot._detectors.density import DensityScorer
from oddlot._detectors.placeholders import is_placeholder
from tests.detectors.density.twin import Twin

LEG1, LEG2, RATE = range(3)
RATES = np.array([3.7, 1.08, 150.0, 0.0123, 15_600.0])
ILS, EUR, JPY, RARE, RARER = range(5)
NEWCOMER, LAST = 3, -1
SHAPE = Shape(fields=3, levels=3, segment_level=1)


@dataclass
class Trades:
    values: np.ndarray
    pairs: np.ndarray
    banks: np.ndarray
    learning: np.ndarray
    private: np.ndarray

    @property
    def nodes(self):
        return np.stack([0 * self.pairs, 1 + 5 * self.pairs, 2 + 5 * self.pairs + self.banks], axis=1).astype(np.int32)

    @property
    def times(self):
        return 1_700_000_000 + np.arange(len(self.pairs)) // 3

    def put(self, at, pair, bank=0, amount=1e6):
        self.pairs[at], self.banks[at] = pair, bank
        self.values[at] = amount, amount * RATES[pair], RATES[pair]
        return self

    def judged(self, *cuts, shape=SHAPE, scorer=None, restart=False):
        """Every column of the ratings and their evidence."""
        scorer, history, columns = scorer or DensityScorer(shape), new_history(shape), []
        arrays = np.ascontiguousarray(self.values[:, : shape.fields]), self.nodes, np.arange(len(self.pairs))
        arrays += self.times, np.ascontiguousarray(self.learning[:, : shape.fields]), self.private
        arrays += (self.banks.astype(np.int32),)
        for start, end in pairwise([0, *cuts, len(self.pairs)]):
            ratings = scorer.update(make_rows(shape, history, *(a[start:end] for a in arrays))).ratings["density"]
            columns.append([*ratings[:-1], *ratings.evidence])
            if restart:
                state, scorer = scorer.snapshot(), DensityScorer(shape)
                scorer.restore(state)
        columns = [np.concatenate(parts) for parts in zip(*columns, strict=True)]
        names = *ratings._fields[:-1], *ratings.evidence._fields
        return np.rec.fromarrays(columns, [(n, c.dtype, c.shape[1:]) for n, c in zip(names, columns, strict=True)])


def trades(count=3_000, seed=0):
    random = np.random.default_rng(seed)
    pairs = random.choice(3, count, p=[0.6, 0.3, 0.1])
    rate = RATES[pairs] * np.exp(random.normal(0, 0.002, count))
    leg1 = np.maximum(random.lognormal(13.5, 0.8, count).round(-4), 1e4)
    values = np.stack([leg1, (leg1 * rate).round(2), rate], axis=1)
    return Trades(values, pairs, random.integers(3, size=count), np.zeros((count, 3), np.int8), np.zeros(count, bool))


def rough_trades(count, seed):
    feed, random = trades(count, seed), np.random.default_rng([seed, 1])
    for at in range(count // 3, count, 97):
        feed.put(at, RARE + at % 2, amount=at * 1e3)
    for share, factor in [(0.03, np.nan), (0.004, 0), (0.004, -1), (0.004, 1e3), (0.004, 0.13), (0.001, 1e200)]:
        feed.values[:, 1:][random.random((count, 2)) < share] *= factor
    feed.values[count // 2 :, 1:][feed.pairs[count // 2 :] == EUR] *= 50
    return feed


@pytest.mark.parametrize("fields", [1, 2, 3])
def test_scores_match_the_naive_twin(fields):
    feed, twin = rough_trades(900, seed=fields), Twin(segment_level=1)
    wanted = [
        twin.score(*row)
        for row in zip(feed.values[:, :fields], feed.nodes.tolist(), feed.times, feed.banks, strict=True)
    ]
    scores = feed.judged(shape=Shape(fields, 3, 1)).score
    assert_allclose(scores, wanted, atol=0.01)  # The kernels work in float32.


@pytest.mark.parametrize("restart", [False, True])
def test_batches_and_restarts_change_no_bit_of_any_rating(restart):
    feed, random = rough_trades(2_000, seed=0), np.random.default_rng(0)
    feed.learning[:] = random.choice([WITHHOLD, 0, TRUST], feed.learning.shape, p=[0.02, 0.96, 0.02])
    feed.private[900:1100] = True
    whole, pieces = feed.judged(), feed.judged(*range(40), *range(40, 2_000, 83), restart=restart)
    assert whole.flagged.sum() > 20
    for name in whole.dtype.names:
        assert_array_equal(whole[name], pieces[name])


@pytest.mark.parametrize("seed", range(3))
def test_a_quiet_feed_flags_next_to_nothing(seed):
    ratings = trades(10_000, seed).judged()
    assert ratings.flagged.sum() <= 2
    assert np.isnan(ratings.score).tolist() == [True] * 7 + [False] * 9_993


@pytest.mark.parametrize("fields", [{}, {"shape": Shape(2, 3, 1)}])
@pytest.mark.parametrize("pair", [RARE, RARER])
@pytest.mark.parametrize("quoted_other_way", [False, True])
def test_a_rare_pair_at_its_right_rate_is_never_flagged(fields, pair, quoted_other_way):
    feed, rare = trades(), slice(2_000, None, 100)
    feed.put(rare, pair).values[feed.pairs == JPY, RATE] **= -1
    feed.values[rare, RATE] **= -1 if quoted_other_way else 1
    feed.values[rare, :2] *= np.array([1, 2, 0.5, 1, 3, 0.7, 1.5, 1, 0.4, 2])[:, None]
    assert not feed.judged(**fields).flagged[rare].any()


@pytest.mark.parametrize("factor", [1e3, 1e15])
def test_a_new_pair_must_still_keep_the_relation(factor):
    feed = trades().put(LAST, RARE)
    feed.values[LAST, LEG2] *= factor
    assert feed.judged().flagged[LAST]


@pytest.mark.parametrize("pair", [ILS, EUR, JPY])
@pytest.mark.parametrize("count", [400, 3_000])
def test_a_newcomers_inverted_rate_is_caught_against_the_pair(pair, count):
    feed = trades(count).put(LAST, pair, NEWCOMER)
    feed.values[LAST, RATE] **= -1
    rating = feed.judged()[LAST]
    assert (rating.flagged, rating.field, rating.cause, rating.level) == (True, RATE, Cause.INVERTED, 1)
    assert rating.low < RATES[pair] < rating.high
    assert 0 < rating["size"] <= 256


@pytest.mark.parametrize(
    ("values", "field", "cause", "factor"),
    [
        ((1e3, 3.7e6, 3.7), LEG1, Cause.UNIT, 1e-3),
        ((1e6, 3.7e12, 3.7), LEG2, Cause.UNIT, 1e6),
        ((1e6, 3.7e6, 370), RATE, Cause.UNIT, 100),
        ((-1e6, 3.7e6, 3.7), LEG1, Cause.SIGN, -1),
        ((1e6, 0, 3.7), LEG2, Cause.ZERO, 0),
        ((1e6, 3.7e6, 150), RATE, Cause.FOREIGN, 150 / 3.7),
        ((1e6, 3.7e6, 23.4), RATE, Cause.UNUSUAL, 23.4 / 3.7),
        ((99_999_999_999_999_999_999.99999, 3.7e6, 3.7), LEG1, Cause.PLACEHOLDER, 1e14),
    ],
)
def test_the_field_cause_factor_and_range_are_named(values, field, cause, factor):
    feed = trades().put(LAST, ILS)
    right, feed.values[LAST] = feed.values[LAST, field], values
    rating = feed.judged()[LAST]
    assert (rating.flagged, rating.field, rating.cause) == (True, field, cause)
    assert_allclose(rating.factor, factor, rtol=0.02)
    assert 0.9 * right < rating.low < right < rating.high < 1.1 * right


def test_a_broken_relation_names_its_other_fields():
    feed = trades().put(LAST, ILS)
    feed.values[LAST, LEG1] /= 1000
    assert sorted(feed.judged()[LAST].partners) == [LEG2, RATE]


@pytest.mark.parametrize("pair", [ILS, JPY])
def test_swapped_legs_are_told_from_an_inverted_rate(pair):
    feed = trades().put(LAST, pair)
    feed.values[LAST, :2] = feed.values[LAST, 1::-1].copy()
    rating = feed.judged()[LAST]
    assert (rating.flagged, rating.cause) == (True, Cause.SWAPPED)
    assert {rating.field, rating.partners[0]} == {LEG1, LEG2}


@pytest.mark.parametrize("factor", [1e-3, 1e4, 1e100])
def test_both_legs_in_the_wrong_unit_are_flagged_although_the_relation_holds(factor):
    rating = trades().put(LAST, ILS, amount=5e5 * factor).judged()[LAST]
    assert rating.flagged and rating.field != RATE
    assert rating.low < 1e6 < rating.high < 1e8


@pytest.mark.parametrize("rate", [1 / 3.7, 37, 150])
def test_a_wrong_rate_is_flagged_although_a_leg_was_computed_from_it(rate):
    feed = trades().put(LAST, ILS)
    feed.values[LAST] = 1e6, 1e6 * rate, rate
    rating = feed.judged()[LAST]
    assert (rating.flagged, rating.field) == (True, RATE)
    assert 3.5 < rating.low < 3.7 < rating.high < 3.9


def test_the_range_of_a_negative_field_is_negative():
    feed = trades().put(LAST, ILS).put(LAST - 1, ILS)
    feed.values[:LAST, LEG2] *= -1
    feed.values[LAST - 1, LEG2] *= 100
    for rating, cause in zip(feed.judged()[-2:], (Cause.UNIT, Cause.SIGN), strict=True):
        assert rating.cause == cause and rating.low < -3.7e6 < rating.high < 0


def test_a_value_in_a_field_of_zeros_is_flagged():
    feed = trades()
    feed.values[:LAST, LEG2] = 0
    ratings = feed.judged()
    assert np.flatnonzero(ratings.flagged & (ratings["field"] == LEG2)).tolist() == [2_999]
    assert ratings.low[LAST] == ratings.high[LAST] == 0


def test_a_value_between_two_modes_gets_a_range_that_excludes_it():
    feed = trades()
    feed.values[:, LEG1] = np.where(np.arange(3_000) % 3, 0.0107, 107) * feed.values[:, RATE] / RATES[feed.pairs]
    feed.values[LAST, LEG1] = 0.77
    ratings = feed.judged(shape=Shape(1, 3, 1))
    assert np.flatnonzero(ratings.flagged[100:]).tolist() == [2_899]
    assert ratings.low[LAST] < 0.0107 < ratings.high[LAST] < 0.77


@pytest.mark.parametrize("value", [9_999, -99_999.99, 99_999_999_999_999, 99_999_999_999_999_999_999.99999])
def test_nines_are_a_placeholder(value):
    assert is_placeholder(value)


@pytest.mark.parametrize("value", [0, 99, 9_999.5, 1e6, 1e14, 9_998_999, 3e20, 1.7e308])
def test_other_values_are_not(value):
    assert not is_placeholder(value)


def test_withheld_records_are_flagged_to_the_last_and_teach_nothing():
    feed, scorers = trades(), [DensityScorer(SHAPE), DensityScorer(SHAPE)]
    feed.values[2_000:, LEG2] *= -1e-3
    feed.learning[2_000:, LEG2] = WITHHOLD
    assert feed.judged(scorer=scorers[0]).flagged[2_000:].all()
    Trades(*(column[:2_000] for column in vars(feed).values())).judged(scorer=scorers[1])
    after, before = (scorer.snapshot() for scorer in scorers)
    for name in after.keys() - {"feed.values_seen", "windows.cells", "windows.start", "windows.width", "windows.used"}:
        assert_array_equal(after[name], before[name], name)


def stepped(learning):
    feed = trades()
    moved = np.flatnonzero(feed.pairs == ILS)[1_000:]
    feed.values[moved, 1:] *= 30
    feed.learning[moved] = learning
    return feed.judged().flagged[moved]


def test_a_trusted_level_is_learned_at_once():
    assert stepped(TRUST).sum() <= 3


def test_a_lasting_step_is_followed_after_a_probation():
    flagged = stepped(0)
    assert flagged[:10].all() and flagged.sum() <= 20


@pytest.mark.parametrize("factor", [1e6, 37])
def test_an_intermittent_fault_that_breaks_a_relation_is_never_learned(factor):
    feed = trades(6_000)
    faulty = np.flatnonzero(feed.banks == 0)[600::3]
    feed.values[faulty, LEG2] *= factor
    assert feed.judged().flagged[faulty].mean() > 0.95


def test_private_records_enter_only_their_own_node_and_shared_ones_with_room():
    feed, scorer = trades(), DensityScorer(SHAPE)
    feed.put(slice(1_000, 2_000), ILS, NEWCOMER).put(slice(2_000, None), RARE, NEWCOMER).private[1_000:] = True
    feed.judged(scorer=scorer)
    assert scorer.windows.count[feed.nodes[1_000]].tolist() == [1_000, (feed.pairs[:1_000] == ILS).sum(), 1_000]
    assert scorer.windows.count[feed.nodes[LAST]].tolist() == [1_000, 256, 1_000]


def test_a_declared_relation_serves_where_a_search_finds_none():
    feed = trades().put(slice(None), ILS)
    feed.values[:, [LEG1, RATE]] *= np.random.default_rng(0).lognormal(0, 1, (3_000, 2))
    feed.values[:, LEG2] = feed.values[:, LEG1] * feed.values[:, RATE]
    feed.values[1::2, RATE] = np.nan  # No two adjacent rows hold the whole sum.
    feed.values[LAST] = 1e6, 4e6, 1.3
    assert not feed.judged().flagged[LAST]
    assert feed.judged(shape=Shape(3, 3, 1, relations=(((LEG2, 1), (LEG1, -1), (RATE, -1)),))).flagged[LAST]


def test_a_relation_is_found_among_many_fields():
    feed, random = trades(), np.random.default_rng(0)
    feed.put(LAST, ILS).values[LAST, LEG2] *= 10
    feed.values = np.hstack([feed.values, random.lognormal(5, 1, (3_000, 17))])
    feed.learning = np.zeros(feed.values.shape, np.int8)
    rating = feed.judged(shape=Shape(20, 3, 1))[LAST]
    assert rating.flagged and {rating.field, *rating.partners} >= {LEG1, LEG2}


def test_a_forgotten_node_starts_afresh():
    feed, scorer, gone = trades(), DensityScorer(SHAPE), np.arange(1, 6, dtype=np.int32)
    feed.judged(scorer=scorer)
    scorer.forget(gone)
    later = trades(200).put(slice(None), RARER)
    later.pairs[:] = ILS
    assert not later.judged(scorer=scorer).flagged.any()


def test_a_thin_segment_with_its_reporter_costs_about_one_and_a_half_kilobytes():
    feed, shape = trades(19 * 2_000), Shape(2, 3, 1)
    nodes = np.arange(len(feed.pairs), dtype=np.int32)[:, None] % 2_000 * np.int32([0, 2, 2]) + np.int32([0, 1, 2])
    scorer = DensityScorer(shape)
    empty = sum(array.nbytes for array in scorer.snapshot().values())
    scorer.update(make_rows(shape, new_history(shape), feed.values[:, :2].copy(), nodes, feed.times, feed.times))
    assert (sum(array.nbytes for array in scorer.snapshot().values()) - empty) / 2_000 < 1_700
