"""A run: the evidence, gathered value by value, that one scope's units have changed."""

from oddlot._detectors.state import Array, Record
from oddlot._monitor.checks.shift.model import DAY, FACTORS, MOST_TENS, WATCHING, WEEK, Value, step

MOST_FOR, MOST_AGAINST = 3.0, 6.0  # What one value can add, and take away.
# Taken off every ratio. Business comes in spells, so sizes that are merely less usual must not add up to a shift.
SLACK = 1.0
TO_OPEN = 42.0  # Fourteen values that leave no doubt.
UNDER_WAY = TO_OPEN / 3  # What the others must show besides the strongest, or it is that one reporter's shift.
TO_CLOSE = 30.0  # Five values that are plainly in the old units. One or two strays do not end a shift.
OUTLAST = 1.5  # A run must be so many times higher than any that came to nothing.
FORGETTING = 0.999  # Of the highest such run, at the end of each.
BELONGS = 1.0  # The ratio above which a value is itself shifted.
GOES_ALONG = 5.0  # The evidence at which a scope counts as part of a wider shift.
WEEKS_TO_BE_RHYTHM, SLIP = 2, 1.5 * DAY  # A holiday may move a weekly run by a day.
ALONG, SILENT, STAYED = 1, 0, -1


@step
def advance(run: Record, ratios: Array, weight: float, fewest_tens: int, value: Value) -> None:
    """Add a value's ratios. `weight` discounts only what speaks for a shift."""
    was_height, leader, was_evidence = run.height, run.factor, 0.0
    run.height = 0.0
    for factor in range(FACTORS):
        ratio = ratios[factor] - SLACK if abs(factor - MOST_TENS) >= fewest_tens else -MOST_AGAINST
        before = run.evidence[factor]
        gain = weight * min(ratio, MOST_FOR) if ratio > 0 else max(ratio, -MOST_AGAINST)
        run.evidence[factor] = max(before + gain, 0.0)
        if run.evidence[factor] > run.height:
            run.height, leader, was_evidence = run.evidence[factor], factor, before
    if run.state == WATCHING:
        turned = (leader > MOST_TENS) != (run.factor > MOST_TENS)
        if run.height == 0 or was_evidence == 0 or turned:
            if was_height:
                run.harmless, run.peak = max(run.harmless * FORGETTING, run.peak), 0.0
            restart(run, value)
        run.factor, run.peak = leader, max(run.peak, run.height)
    for factor in range(FACTORS):
        run.fit[factor] += ratios[factor]
    if ratios[run.factor] > BELONGS:
        run.records, run.touched_at = run.records + 1, value.now
        if value.time > min(value.now, run.plain_at) - WEEK:  # An amendment of an old trade does not date the fault.
            run.began = min(run.began, value.time)
        if run.state == WATCHING and run.height < UNDER_WAY:
            run.shown_at = max(run.shown_at, min(value.time, value.now))


@step
def restart(run: Record, value: Value) -> None:
    run.records, run.since, run.began, run.touched_at = 0, value.serial, max(value.now, value.time), value.now
    run.shown_at, run.from_one_pair = min(value.time, value.now), 0.0
    for factor in range(FACTORS):
        run.fit[factor] = 0.0


@step
def hold_back(run: Record, most: float) -> None:
    """Close the run, and leave it no more evidence than this."""
    run.state, run.recovery, run.peak, run.height = WATCHING, 0.0, 0.0, min(run.height, most)
    for factor in range(FACTORS):
        run.evidence[factor] = min(run.evidence[factor], most)


@step
def best_fitting(run: Record) -> int:
    """The likeliest factor on the leader's side of 1."""
    best = run.factor
    for factor in range(MOST_TENS + 1, FACTORS) if run.factor > MOST_TENS else range(MOST_TENS):
        if run.fit[factor] > run.fit[best]:
            best = factor
    return best


@step
def stance(run: Record, factor: int, shown_at: int) -> int:
    """Whether a scope shows the same shift, or has plainly kept its units since that began, in event time."""
    if run.evidence[factor] >= GOES_ALONG:
        return ALONG
    return STAYED if run.plain_at >= shown_at else SILENT


@step
def recurs_weekly(run: Record) -> bool:
    """Note that a shift opens, and say whether the same one came and went in each of the last weeks."""
    gap, same = run.began - run.began_before, run.factor == run.factor_before
    if not (same and gap < WEEK / 2):  # Otherwise it is the same spell, after a pause.
        run.weeks = run.weeks + 1 if same and abs(gap - WEEK) <= SLIP else 0
        run.began_before, run.factor_before = run.began, run.factor
    return run.weeks >= WEEKS_TO_BE_RHYTHM
