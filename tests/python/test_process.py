"""What only a process of its own shows: start-up, signals, threads, forks and exit."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import vkattn

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
import vkattn
x = np.ones((1, 1, 128, 64), np.float16)
"""


def run(source, **environment):
    return subprocess.run(
        [sys.executable, "-c", PRELUDE + source],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )


def test_devices():
    assert vkattn.current_device().uuid in [device.uuid for device in vkattn.devices()]
    assert sum(device.is_default for device in vkattn.devices()) == 1


def test_ctrl_c_ends_a_long_call_while_other_threads_run():
    # A minute of work or more, on any device, in little memory.
    tokens = 2**16 if vkattn.current_device().kind == "cpu" else 2**21
    result = run(f"""
long = np.ones((1, 1, {tokens}, 64), np.float16)
many = np.broadcast_to(long[:, :, :1], (1, 1, {tokens * 16}, 64))
vkattn.attention(x, x, x)
def interrupt():
    time.sleep(2)
    global sent
    sent = time.monotonic()
    signal.raise_signal(signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=interrupt).start()
try:
    vkattn.attention(long, many, many)
except KeyboardInterrupt:
    print(time.monotonic() - sent, vkattn.attention(x, x, x).mean())
""")
    assert result.returncode == 0, result.stderr
    assert "Exception ignored" not in result.stderr
    delay, mean = map(float, result.stdout.split())
    assert delay < 20
    assert mean == 1


def test_a_signal_handler_may_use_vkattn_during_a_call():
    tokens = 2**12 if vkattn.current_device().kind == "cpu" else 2**19
    result = run(f"""
from vkattn import _runtime
long = np.ones((1, 1, {tokens}, 64), np.float16)
vkattn.attention(x, x, x)
def handler(*_):
    vkattn.empty_cache()
    try:
        vkattn.attention(x, x, x)
    except vkattn.VkattnError as error:
        print(error)
def interrupt():
    while not _runtime.get_runtime()._lock.locked():
        time.sleep(0.001)
    signal.raise_signal(signal.SIGINT)
_runtime.release_hooks.append(lambda: print("emptied"))
signal.signal(signal.SIGINT, handler)
threading.Thread(target=interrupt).start()
print(vkattn.attention(long, long, long).mean())
""")
    assert result.returncode == 0, result.stderr
    refusal, *rest = result.stdout.splitlines()
    assert "signal handler" in refusal
    assert rest == ["emptied", "1.0"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and RLIMIT_AS")
def test_a_failed_allocation_is_named_and_the_next_call_works():
    if vkattn.current_device().kind != "cpu":
        pytest.skip("only a CPU driver takes its memory from the process's")
    result = run("""
import resource
large = np.zeros((1, 1, 2**22, 64), np.float16)
vkattn.attention(x, x, x)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, resource.getrlimit(resource.RLIMIT_AS)[1]))
try:
    vkattn.attention(x, large, large)
except MemoryError as error:
    print(type(error).__name__, vkattn.attention(x, x, x).mean())
""")
    assert result.stdout == "DeviceMemoryError 1.0\n", result.stderr


def test_an_old_pytorch_is_named():
    result = run("""
import types
sys.modules["torch"] = types.SimpleNamespace(__version__="2.4.1+cpu")
import vkattn.torch
""")
    assert "ImportError: vkattn needs PyTorch 2.5 or later, and this is 2.4.1" in result.stderr


def test_the_library_may_be_named_from_the_home_folder():
    library = Path(vkattn._abi.library._name).resolve()
    home = dict.fromkeys(["HOME", "USERPROFILE"], str(library.parent))
    result = run("print(vkattn.__version__)", VKATTN_LIBRARY=f"~/{library.name}", **home)
    assert result.stdout.strip() == vkattn.__version__, result.stderr


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_is_refused_and_the_parent_goes_on():
    result = run("""
vkattn.attention(x, x, x)
if os.fork() == 0:
    try:
        vkattn.attention(x, x, x)
    except vkattn.VkattnError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
print(vkattn.attention(x, x, x).mean(), "torch" in sys.modules)
""")
    assert result.returncode == 0, result.stderr
    assert "'spawn'" in result.stdout
    assert result.stdout.endswith("1.0 False\n")


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({"VK_DRIVER_FILES": os.devnull, "VK_ICD_FILENAMES": os.devnull}, "NoDeviceError"),
        ({"VKATTN_DEVICE": "no such card"}, "no such card"),
        ({"VKATTN_LIBRARY": os.devnull}, "ImportError: cannot load vkattn's library"),
    ],
)
def test_a_failure_to_start_says_why(environment, message):
    result = run("vkattn.attention(x, x, x)", **environment)
    assert result.returncode == 1
    assert message in result.stderr.splitlines()[-1]
