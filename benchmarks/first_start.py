"""The processor time that a Panda's first start spends compiling, beside release 0.1.0's."""

import os
import subprocess
import sys
import tempfile

from benchmarks._live import main
from benchmarks.learning import ROOT, unpacked_peer

_PROGRAM = """
import time
from controlsvc.robot import load_robot
from controlsvc.testing import Lockstep
from controlsvc.runtime.controller import compile_kernels
compile_kernels(load_robot("panda"))
Lockstep("panda").step()
print(time.process_time())
"""


def seconds(tree):
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"CONTROLSVC_CACHE_DIR": cache, "PYTHONPATH": str(tree)}
        command = [sys.executable, "-c", _PROGRAM]
        return float(subprocess.check_output(command, cwd=tree, env=env))


def measure(quick):
    ours, peer = seconds(ROOT), seconds(unpacked_peer())
    return {"ours_s": ours, "peer_s": peer, "ratio": ours / peer}


if __name__ == "__main__":
    main(measure)
