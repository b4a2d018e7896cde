"""What a record does to its trade."""

# ORDINARY is a new trade. IGNORED is a message that reports no trade, such as a valuation.
ORDINARY, CORRECTS, CANCELS, MODIFIES, REVIVES, ENDS, IGNORED = range(7)
# By the keys of `[corrections]`. A code that is listed twice takes the first meaning.
ACTION_OF_KEY = {
    "correct": CORRECTS,
    "cancel": CANCELS,
    "modify": MODIFIES,
    "revive": REVIVES,
    "terminate": ENDS,
    "ignore": IGNORED,
}

# The column that holds a change event's operation, named as Debezium names it. It needs no configuration.
OPERATION, UPDATE, DELETE = "__op", "u", "d"
ACTION_OF_OPERATION = {UPDATE: CORRECTS, DELETE: CANCELS}
