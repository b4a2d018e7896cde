import subprocess
import sys

UNCALLED = """
import importlib, pathlib
import oddlot
from oddlot._detectors.compiling import _Kernel
from oddlot._replay.precompiling import compile_everything

compile_everything()
root, kernels = pathlib.Path(oddlot.__file__).parent, set()
for package in root.glob("_[a-z]*"):
    for path in package.rglob("*.py"):
        if "\\n@compiled" in path.read_text("utf-8"):
            module = importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))
            kernels |= {(name, each) for name, each in vars(module).items() if isinstance(each, _Kernel)}
within_others = {name for _, kernel in kernels for name in kernel.py_func.__code__.co_names}
print(len(kernels), *({name for name, kernel in kernels if not kernel._dispatcher} - within_others))
"""


def test_compiling_ahead_reaches_every_kernel():
    done = subprocess.run([sys.executable, "-c", UNCALLED], capture_output=True, text=True, check=True)
    count, *missed = done.stdout.split()
    assert int(count) > 40 and not missed
