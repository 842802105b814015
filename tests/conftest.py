import os
import signal

# As the command line does. With threads, scipy's optimiser crawls on a busy machine.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# A shell starts a background job with Ctrl-C ignored, which the processes under test inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
