"""How long a Panda's first start takes, from the command until it serves, beside release 0.1.0's.

Ours compiles on several cores, so the processor time of all its processes is given too.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time

from benchmarks._live import main
from benchmarks.learning import ROOT, unpacked_peer


def seconds(tree):
    """Elapsed, and of processor time."""
    began, used = time.monotonic(), processor_time()
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"CONTROLSVC_CACHE_DIR": folder, "PYTHONPATH": str(tree)}
        arguments = "run", "panda", "--json", "--endpoint", f"ipc://{folder}/socket"
        command = [sys.executable, "-c", "from controlsvc.cli import main; main()", *arguments]
        with subprocess.Popen(command, cwd=tree, env=env, stdout=subprocess.PIPE) as daemon:
            listens = any(b"state_endpoint" in line for line in daemon.stdout)
            elapsed = time.monotonic() - began
            daemon.terminate()
    assert listens
    return elapsed, processor_time() - used


def processor_time():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(quick):
    (ours, ours_cpu), (peer, peer_cpu) = seconds(ROOT), seconds(unpacked_peer())
    return {
        "ours_s": ours,
        "peer_s": peer,
        "ratio": ours / peer,
        "cores": len(os.sched_getaffinity(0)),
        "processor_ratio": ours_cpu / peer_cpu,
    }


if __name__ == "__main__":
    main(measure)
