"""Running the app without a browser."""

import json

from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

from oddlot._dashboards.settings import Settings
from oddlot._dashboards.workbench.bench import DATASET, Dataset
from oddlot._monitor.config.dashboard import Dashboard
from oddlot._monitor.config.outputs import StoreSettings


def _script(settings):
    from oddlot._dashboards.app import show_app

    show_app(settings)


def new_app(store=None, frame=None, **dashboard):
    settings = Settings(Dashboard(**dashboard), store and StoreSettings(url=store))
    app = AppTest.from_function(_script, args=(settings,), default_timeout=300)
    if frame is not None:
        app.session_state[DATASET] = Dataset("table", frame, 0)
    return app


def visit(app, path, **query):
    # `switch_page` knows only pages that are files.
    app._page_hash = calc_hash(path)
    app.query_params.clear()
    app.query_params.update(query)
    return checked(app.run())


def checked(app):
    assert not app.exception, "\n".join([app.exception[0].value, *app.exception[0].stack_trace])
    return app


def control(app, label):
    kinds = (app.button, app.selectbox, app.multiselect, app.segmented_control, app.number_input, app.slider)
    kinds += (app.toggle, app.checkbox, app.text_input, app.text_area, app.date_input, app.datetime_input)
    found = [widget for widgets in kinds for widget in widgets if widget.label == label]
    assert found, f"The page has no control {label!r}"
    return found[0]


def change(app, label, value):
    return checked(control(app, label).set_value(value).run())


def press(app, label):
    return checked(control(app, label).click().run())


def click_header(app, column):
    """Of the page's first table. None stands for the click that unselects it."""
    states = app._tree.get_widget_states()
    selection = {"selection": {"rows": [], "columns": [column] if column else [], "cells": []}}
    table = app.dataframe[0].proto.id
    state = next((state for state in states.widgets if state.id == table), None) or states.widgets.add(id=table)
    state.string_value = json.dumps(selection)
    return checked(app._run(states))


def text_of(app):
    return " ".join(element.value for kind in (app.markdown, app.caption, app.text) for element in kind)
