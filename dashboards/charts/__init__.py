"""Altair charts. Data columns get fixed names, because Vega reads dots and brackets in a field's name as a path."""
