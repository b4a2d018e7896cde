"""Scorecards as one HTML page that needs nothing else. One reporter's page names no other."""

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from oddlot._monitor.desk.scorecards import HOW_TO_READ, MEASURES, Scorecards, figure, side_by_side


def render(cards: Scorecards) -> str:
    # The backtest's report lends its style sheet.
    loader = ChoiceLoader([PackageLoader("oddlot._replay.desk"), PackageLoader("oddlot._replay", "backtest/templates")])
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters["figure"] = figure
    rows = cards.table.to_dicts()
    details = [side_by_side(cards, row["reporter"]) for row in rows]
    return pages.get_template("scorecard.html").render(
        cards=cards, rows=rows, details=details, measures=MEASURES, how_to_read=HOW_TO_READ
    )
