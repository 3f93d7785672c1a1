"""What the CUDA provider needs can be checked with no GPU, and is easily lost when torch changes."""

import mmap
import re
import struct
import subprocess
import sys
from pathlib import Path

import onnxruntime
import pytest

from edge_summarizer.models.cuda import KERNELS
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


@pytest.mark.skipif(not PROVIDER.exists(), reason="needs onnxruntime-gpu")
def test_the_cards_that_pass_the_check_are_those_that_the_wheel_has_kernels_for():
    """Walks the entries of each fat binary. One of kind 1 would be PTX, which later cards can compile."""
    found = set()
    with PROVIDER.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        at = 0
        while (start := data.find(b"\x50\xed\x55\xba\x01\x00\x10\x00", at)) >= 0:
            at = start + 16
            end = at + struct.unpack_from("<Q", data, start + 8)[0]
            while at < end:
                kind, header_bytes, code_bytes, capability = struct.unpack_from("<H2xIQ12xI", data, at)
                found.add((kind, divmod(capability, 10)))
                at += header_bytes + code_bytes
    assert {kind for kind, _ in found} == {2}
    # The lowest minor number of each major one
    assert dict(sorted((capability for _, capability in found), reverse=True)) == dict(KERNELS)
