"""Helpers that tests of every package share."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
ODDLOT = str(Path(sys.executable).with_name("oddlot"))


def missing(what):
    """Skip for want of a program or data set, except in CI, where everything must run."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")


def shared(path):
    return SHARED / path if (SHARED / path).exists() else missing(f"../shared/{path}")


def program(name):
    return shutil.which(name) or missing(f"The program {name}")


def oddlot(*arguments, status=0, **options):
    """Run the command as a user would."""
    done = subprocess.run([ODDLOT, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_for(condition, seconds=120):
    """Return the condition's first true result."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return result
