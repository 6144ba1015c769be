"""Run a program, and report its exit code, wall time, CPU time and peak memory.

    python meter.py DESCRIPTOR PATH ARGUMENT...

A child's peak memory starts at its parent's, so the parent must be small, which wwb is not.
"""

import os
import sys
import time

if __name__ == "__main__":
    report, start = int(sys.argv[1]), time.perf_counter()
    os.set_inheritable(report, False)
    # Python ignores SIGPIPE and SIGXFSZ. Importing their names would add to the memory.
    child = os.posix_spawn(sys.argv[2], sys.argv[3:], os.environ, setsigdef=[13, 25])
    _, status, used = os.wait4(child, 0)
    seconds, code = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    os.write(report, f"{code} {seconds} {used.ru_utime + used.ru_stime} {peak}".encode())
