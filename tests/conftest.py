import os
import signal

import pytest

# As the command line does. With threads, scipy's optimiser crawls on a busy machine.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# A shell starts a background job with Ctrl-C ignored, which the processes under test inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """A Panda's, unless the module has a fixture of this name."""
    from tests.service.live import running  # only now, as it loads BLAS

    with running(tmp_path_factory.mktemp("daemon"), "panda") as daemon:
        yield daemon
