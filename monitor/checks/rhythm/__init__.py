"""Silence and volume, against each reporter's own rhythm, however it delivers.

Every record is counted in the hour of its own time (`counts`). Once a day, each reporter's usual week and usual delay
are fitted to those counts (`fitting`). An hour is judged once that delay has passed (`judging`): for `silence`, and for
`volume`. What the other reporters did in the same hours is allowed for (`peers`), so holidays need no calendar.

Kernels count hours since 1970 in UTC, and days since 1970 in the reporter's own time zone.
"""
