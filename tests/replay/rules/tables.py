"""Made-up tables with known errors, for drafting rules from."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

SYLLABLES = ["an", "ber", "col", "den", "el", "fair", "gat", "ham", "is", "ken", "low", "mar", "nor", "ton", "ville"]
CONDITIONS = {"ami": "heart attack", "hf": "heart failure", "pn": "pneumonia", "scip": "surgical infection prevention"}


def times(count):
    return pl.Series([datetime(2024, 1, 1) + timedelta(hours=row) for row in range(count)])


def clinics(seed):
    """A clean table of 45 clinics with 23 measures each, all as text."""
    random = np.random.default_rng(seed)

    def word():
        return "".join(random.choice(SYLLABLES, random.integers(2, 4)))

    counties = [word() for _ in range(30)]
    measures = [
        (f"{code}-{number}", f"patients given {word()} at {word()}") for code in CONDITIONS for number in range(1, 7)
    ]
    rows = []
    for number in range(45):
        city, state = word(), "ak" if number >= 43 else "al"
        clinic = {
            "provider": str(10001 + number),
            "name": f"{city} {random.choice(['medical center', 'hospital', 'memorial hospital'])}",
            "address": f"{random.integers(1, 2000)} {word()} street",
            "address 2": "empty",
            "city": city if number % 6 else "birmingham",
            "state": state,
            "zip": str(random.integers(35000, 36999)),
            "county": counties[number % 30],
            "phone": str(random.integers(2_050_000_000, 3_349_999_999)),
            "type": "acute care hospitals",
            "owner": random.choice(["proprietary", "government - local", "government - state", "voluntary - church"]),
            "emergency": "yes" if number % 9 else "no",
        }
        for code, name in measures[:23]:
            is_known = random.random() < 0.85
            results = {
                "score": f"{min(100, random.integers(60, 115))}%" if is_known else "empty",
                "sample": f"{int(random.lognormal(4, 1.3))} patients" if random.random() < 0.93 else "empty",
            }
            measure = {"condition": CONDITIONS[code.split("-")[0]], "code": code, "measure": name}
            rows.append(clinic | measure | results | {"average": f"{state}_{code}"})
    return pl.DataFrame(rows)


def mistyped(table, seed, share=0.03):
    """The table with typos, and their (row, column). A letter is wrong throughout, dropped or swapped."""
    random, columns, typos = np.random.default_rng(seed), table.to_dict(as_series=False), set()
    for name, cells in columns.items():
        for row in np.flatnonzero(random.random(len(cells)) < share).tolist():
            text, at = cells[row], random.integers(len(cells[row]))
            slips = [
                text.replace(text[at], "x"),
                text[:at] + text[at + 1 :],
                text[:at] + text[at : at + 2][::-1] + text[at + 2 :],
            ]
            cells[row] = slips[random.choice(3, p=[0.8, 0.1, 0.1])].strip()
            if cells[row] != text:
                typos.add((row, name))
    return pl.DataFrame(columns), typos
