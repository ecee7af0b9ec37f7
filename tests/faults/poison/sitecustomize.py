"""On a node's PYTHONPATH, makes its workers' JPEG-LS decoder hang and their JPEG 2000 decoder crash."""

import os
import signal
import sys
import time

if "--multiprocessing-fork" in sys.orig_argv:
    import imagecodecs

    imagecodecs.jpegls_decode = lambda *_, **__: time.sleep(3600)
    imagecodecs.jpeg2k_decode = lambda *_, **__: os.kill(os.getpid(), signal.SIGSEGV)
