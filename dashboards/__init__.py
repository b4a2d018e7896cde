"""Streamlit pages and their charts. They read and call; they hold no detection logic."""
