import os
import subprocess
import sys

import pytest

KERNEL = """
from oddlot._detectors.compiling import compiled
from oddlot._detectors.kernel_cache import announce_compiling
from sample.steps import step

@compiled
def twice(x):
    return step(step(x))

announce_compiling()
print(twice(0))
"""
STEPS = """
from oddlot._detectors.compiling import step as inner
from sample.sizes import (
    STEP,
)

@inner
def step(x):
    return x + STEP
"""


@pytest.fixture
def package(tmp_path):
    (folder := tmp_path / "sample").mkdir()
    for name, source in {"__init__": "", "kernel": KERNEL, "steps": STEPS, "sizes": "STEP = 1"}.items():
        (folder / f"{name}.py").write_text(source)
    return folder


def run(package, first="", **environment):
    command = [sys.executable, "-B", "-c", f"{first}\nimport sample.kernel"]
    environment = os.environ | {"NUMBA_CACHE_DIR": ""} | environment
    done = subprocess.run(command, cwd=package.parent, env=environment, capture_output=True, text=True, check=True)
    return int(done.stdout), done.stderr


def test_a_kernel_is_compiled_again_only_when_a_source_behind_it_changes(package):
    result, said = run(package)
    assert result == 2 and "once" in said
    assert run(package) == (2, "")
    (package / "sizes.py").write_text("STEP = 5")
    assert run(package)[0] == 10


def test_renaming_the_class_of_an_argument_leaves_no_old_files_in_the_way(package):
    for name in ("Old", "New"):
        pair = f"import collections\n{name} = collections.namedtuple('{name}', 'x')\n"
        (package / "kernel.py").write_text(pair + KERNEL.replace("step(x)", "step(x.x)").replace("(0)", f"({name}(0))"))
        assert run(package)[0] == 2
    assert len(list(package.glob("__pycache__/*.nbi"))) == 1


def test_a_process_that_outlives_an_upgrade_does_not_cache_its_old_code_as_the_new(package):
    upgrade = """
import oddlot._detectors.kernel_cache, pathlib, sample.steps, time
time.sleep(0.05)
pathlib.Path("sample/sizes.py").write_text("STEP = 5")
"""
    assert run(package, upgrade)[0] == 2
    assert run(package)[0] == 10


def test_with_no_writable_folder_it_runs_and_says_how_to_compile_once(package):
    (blocked := package / "__pycache__").touch()  # A file in the folder's place stops even root.
    result, said = run(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert result == 2 and "Set NUMBA_CACHE_DIR" in said
