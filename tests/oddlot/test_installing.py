import subprocess
import sys
import zipfile

from hatchling.builders.wheel import WheelBuilder

from tests.support import ROOT


def test_the_wheel_holds_one_name_and_works_beside_a_users_own_modules(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        assert {name.split("/")[0] for name in archive.namelist() if ".dist-info/" not in name} == {"oddlot"}
    for name in ("monitor", "replay", "detectors", "dashboards"):
        (tmp_path / "site" / f"{name}.py").write_text("raise SystemExit('the wrong module')")
    script = (
        "import oddlot, oddlot.cli; oddlot.backtest; print(type(oddlot.replay), oddlot.replay.__code__.co_filename)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path / "site", capture_output=True, text=True)
    assert done.stdout.startswith(f"<class 'function'> {tmp_path}"), done.stderr
