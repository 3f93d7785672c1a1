"""What the CUDA provider needs can be checked with no GPU, and is easily lost when torch changes."""

import re
import subprocess
import sys
from pathlib import Path

import onnxruntime
import pytest

from tests.support.deployment import run_tool

PACKAGE = Path(onnxruntime.__file__).resolve().parent
PROVIDER = PACKAGE / "capi/libonnxruntime_providers_cuda.so"
PRELOAD = "import onnxruntime; onnxruntime.preload_dlls(); print(open('/proc/self/maps').read())"


@pytest.mark.skipif(not PROVIDER.exists(), reason="needs onnxruntime-gpu")
def test_every_library_that_the_cuda_provider_links_to_is_installed():
    linked = set(re.findall(r"NEEDED.*\[(lib(?:cu|nv).*)\]", run_tool("readelf", "-d", PROVIDER).stdout))
    assert "libcuda.so.1" in linked
    # The driver comes with the host. cuDNN is opened at run time, so the file does not list it.
    needed = linked - {"libcuda.so.1"} | {"libcudnn.so.9"}
    loaded = subprocess.run([sys.executable, "-c", PRELOAD], capture_output=True, text=True).stdout
    # Only wheels count, since a CUDA toolkit on this host would hide what a user's lacks.
    from_wheels = {Path(word).name for word in loaded.split() if word.startswith(str(PACKAGE.parent))}
    assert needed - from_wheels == set()
