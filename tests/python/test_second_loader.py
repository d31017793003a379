"""ComfyUI puts ANGLE in the global scope, and ANGLE exports a Vulkan loader of its own."""

import subprocess
import sys

import pytest

import vkattn

FUNCTIONS = ("vkGetInstanceProcAddr", "vkCreateInstance", "vkGetPhysicalDeviceProperties2")
PROGRAM = """
import ctypes, sys
ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
import vkattn
print(vkattn.current_device().name)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only ELF has one scope for all names")
def test_the_other_loader_is_never_called(tmp_path):
    library = tmp_path / "libloader.so"
    source = "".join(f"void {name}(void) {{ __builtin_trap(); }}" for name in FUNCTIONS)
    compile_ = ["cc", "-shared", "-fPIC", "-o", library, "-x", "c", "-"]
    subprocess.run(compile_, input=source, text=True, check=True)
    found = subprocess.check_output([sys.executable, "-c", PROGRAM, library], text=True)
    assert found.strip() == vkattn.current_device().name
