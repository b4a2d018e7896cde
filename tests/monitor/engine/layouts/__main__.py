"""Records the layout of each part of the state whose version is new: `python -m tests.monitor.engine.layouts`."""

from tests.monitor.engine.layouts import layouts

for path, text in layouts().items():
    if not path.exists():
        path.write_text(text)
        print(f"Wrote {path}")
