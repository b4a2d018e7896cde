"""What the kernels that read cells share with those that use them."""

import numpy as np

EMPTY, LABEL, NUMBER, TIME = range(4)  # The kinds of cell.
MOST_EXACT_DIGITS = 15  # A longer run of digits is an id, which a float would blur.

OF_NOTHING = np.uint64(0xCBF29CE484222325)  # FNV-1a starts from this, so it is the hash of an empty cell.
FNV_PRIME = np.uint64(0x100000001B3)

SPACE, DOLLAR, PLUS, COMMA, MINUS, DOT, SLASH, ZERO, NINE, COLON, LAST_ASCII = b" $+,-./09:~"
TO_LOWER = 0x20
