import streamlit as st

from dashboards.settings import Settings


def show_app(settings: Settings) -> None:
    st.title("oddlot")
