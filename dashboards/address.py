"""Keeps controls in the page's address, so that a reload or a link shows the same thing."""

from collections.abc import Callable, Collection
from typing import Any

import streamlit as st

from oddlot._dashboards.widgets import BY_LINK, kept


def in_address(parameter: str, key: str, read: Callable[[str], Any], default: Any = None) -> dict[str, Any]:
    """Arguments for a control. `read` gives its value from the parameter's text.

    A link says all that its page should show, so it resets the controls that it does not name.
    """
    state = st.session_state
    if state[BY_LINK]:
        text = st.query_params.get(parameter)
        state[key] = default if text is None else read(text)
    value = state.setdefault(key, default)
    if value == default:
        if parameter in st.query_params:
            del st.query_params[parameter]
    elif (text := _as_text(value)) != st.query_params.get(parameter):
        st.query_params[parameter] = text
    return kept(key)


def one_of(options: Collection[str], otherwise: str | None = None) -> Callable[[str], str | None]:
    return lambda text: text if text in options else otherwise


def _as_text(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return "any" if value is None else str(value)
