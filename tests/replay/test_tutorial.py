import os
import re
import subprocess
from pathlib import Path

import polars as pl

from oddlot._replay.simulation import faults_of_week
from tests.support import ODDLOT, ROOT


def test_the_tutorial_leads_from_files_to_a_warm_monitor(tmp_path, kafka):
    environment = os.environ | {"PATH": f"{Path(ODDLOT).parent}{os.pathsep}{os.environ['PATH']}"}
    text = (ROOT / "docs/tutorial.md").read_text("utf-8")
    text = text.replace("localhost:9092", kafka.address)
    text = text.replace('topic = "tutorial"', f'topic = "{kafka.topic()}"\n[metrics]\nlisten = "127.0.0.1:0"')
    said = ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "toml":
            with (tmp_path / "oddlot.toml").open("a") as config:
                config.write(block)
        else:
            done = subprocess.run(["sh", "-ec", block], cwd=tmp_path, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, block + done.stderr
            said += done.stdout

    assert 'not "UTI"' in said
    assert "Judge the critical incidents before switching on" in (tmp_path / "better.html").read_text("utf-8")
    # The silence is on the live feed's first day, so only the history's rhythm can reveal it.
    live = pl.read_csv(tmp_path / "incidents.csv").filter(~pl.col("historical"))
    assert {fault.incident for fault in faults_of_week(3)} - set(live["kind"]) <= {"volume"}
