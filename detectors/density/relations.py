"""Relations between fields: signed sums of logs that stay nearly constant within a node.

A field's relation is the two other terms of its sum. A term is ±(field + 1), or 0 for none.
"""

import numpy as np

from oddlot._detectors.contract import WINDOW, Shape
from oddlot._detectors.density.model import (
    ONE,
    Local,
    Memory,
    Terms,
    f32,
    i64,
    kernel,
    logs_of,
    rough_log2,
    trust_of,
)
from oddlot._detectors.state import FieldSources

BLOCK = 64  # Rows that a search reads.
FIRST_SEARCH, SEARCH_EVERY = 4, 128
ALL_TRIPLES_UP_TO = 4  # With more fields, a triple must extend the best pair.
CLEARLY_TIGHTER = 1.0  # In bits.
PRIOR_BITS = 2  # Counts as one loose step, so that a few rows cannot make a sum look tight.
SMALLEST_STEP = 0.001  # Below it, steps are rounding.


def declared_terms(shape: Shape) -> Terms:
    """Each field's terms in the first declared relation that holds it."""
    terms = np.zeros((shape.fields, 2), np.int8)
    for relation in reversed(shape.relations):
        for field, sign in relation:
            others = [sign * other_sign * (other + 1) for other, other_sign in relation if other != field]
            terms[field] = [*others, 0][:2]
    return terms


def renumbered(relations: Terms, fields: FieldSources) -> Terms:
    """Relations [node, field, term] in the fields' new order. A new field has none, nor has one whose partner went."""
    terms = np.zeros(fields.saved + 1, np.int8)
    for field, place in enumerate(fields.places):
        if place is not None:
            terms[place + 1] = field + 1
    relations = np.where(np.array([place is None for place in fields.places])[:, None], 0, relations)
    result = np.sign(relations) * terms[np.abs(relations)]
    result[((result == 0) & (relations != 0)).any(axis=2)] = 0
    return result.astype(np.int8)


@kernel
def unpack(term: int, field: int) -> tuple[int, float]:
    """A term's field and sign. No term reads as the field itself, times zero."""
    return (abs(term) - 1 if term else field), f32((term > 0) - (term < 0))


@kernel
def _spreads(memory: Memory, node: int, field: int, first: int, second: int) -> tuple[float, float]:
    """The mean log2 of the sum's steps between adjacent trusted rows, which neither drift nor outliers upset.

    It is given for the sum as it is, and with the sign of `first` changed.
    """
    (a, sign_a), (b, sign_b) = unpack(first, field), unpack(second, field)
    newest = (memory.rows[node] - 1) % WINDOW
    begin = newest // BLOCK * BLOCK
    own, own_trust = logs_of(memory, node, field)[begin:], trust_of(memory, node, field)[begin:]
    log_a, trust_a = logs_of(memory, node, a)[begin:], trust_of(memory, node, a)[begin:]
    log_b, trust_b = logs_of(memory, node, b)[begin:], trust_of(memory, node, b)[begin:]
    bits, other_bits, pairs = f32(PRIOR_BITS), f32(PRIOR_BITS), ONE
    for i in range(newest - begin):
        step, step_a = own[i + 1] - own[i] + sign_b * (log_b[i + 1] - log_b[i]), sign_a * (log_a[i + 1] - log_a[i])
        trust = own_trust[i] * trust_a[i] * trust_b[i] * own_trust[i + 1] * trust_a[i + 1] * trust_b[i + 1]
        bits += trust * rough_log2(abs(step + step_a) + f32(SMALLEST_STEP))
        other_bits += trust * rough_log2(abs(step - step_a) + f32(SMALLEST_STEP))
        pairs += trust
    return bits / pairs, other_bits / pairs


@kernel
def _best_addition(memory: Memory, node: int, field: int, first: int) -> tuple[float, int]:
    """The term that most tightens the sum of the field and `first`, with the resulting spread."""
    least, best = np.inf, 0
    for other in range(1, memory.fields + 1):
        if other != field + 1 and other != abs(first):
            added, subtracted = _spreads(memory, node, field, other, first)
            if added < least:
                least, best = added, other
            if subtracted <= least:
                least, best = subtracted, -other
    return least, best


@kernel
def search_is_due(rows: int) -> bool:
    return rows % SEARCH_EVERY == 0 or (FIRST_SEARCH <= rows < SEARCH_EVERY and rows & (rows - 1) == 0)


@kernel
def search(memory: Memory, node: int, field: int, declared: Terms, local: Local) -> None:
    """Keep the declared relation, or none, unless another is clearly tighter."""
    fields = memory.fields
    best = i64(declared[0]), i64(declared[1])
    least = _spreads(memory, node, field, best[0], best[1])[0] - CLEARLY_TIGHTER
    spread, partner = _best_addition(memory, node, field, i64(0))
    if spread < least:
        least, best = spread, (partner, 0)
    for first in range(-fields, fields + 1):
        if first != 0 and abs(first) != field + 1 and (fields <= ALL_TRIPLES_UP_TO or first == partner):
            spread, second = _best_addition(memory, node, field, first)
            if spread < least:
                least, best = spread, (first, second)
    local.relation[0], local.relation[1] = best
