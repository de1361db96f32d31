"""Run the command in the arguments, and print its CPU seconds, wall seconds and peak megabytes.

Linux counts a parent's memory in its child's peak. So a benchmark, which may be large, starts its
commands through this small process. The command's own output goes to standard error.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    began = time.perf_counter()
    status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    print(usage.ru_utime + usage.ru_stime, time.perf_counter() - began, kilobytes / 1024)
    sys.exit(status)
