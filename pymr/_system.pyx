"""The system calls that Python lacks."""

from libc.errno cimport errno
from libc.signal cimport SIGKILL
from posix.signal cimport kill
from posix.unistd cimport getppid, usleep

import os

cdef extern from *:
    """
    #include <errno.h>
    #include <fcntl.h>
    #include <stdio.h>
    #include <unistd.h>
    #ifdef __linux__
    #include <sys/syscall.h>
    #define pymr_start_writeback(fd, at, size) sync_file_range(fd, at, size, SYNC_FILE_RANGE_WRITE)
    #define pymr_uncache(fd, at, size) posix_fadvise(fd, at, size, POSIX_FADV_DONTNEED)
    #define pymr_exchange(a, b) syscall(SYS_renameat2, AT_FDCWD, a, AT_FDCWD, b, 2)
    #else
    #define pymr_start_writeback(fd, at, size) 0
    #define pymr_uncache(fd, at, size) 0
    #define pymr_exchange(a, b) renamex_np(a, b, RENAME_SWAP)
    #endif
    """
    int pymr_start_writeback(int, long long, long long) nogil
    int pymr_uncache(int, long long, long long) nogil
    int pymr_exchange(const char*, const char*) nogil

cdef enum:
    STRIDE = 16 << 20


def start_writeback(int descriptor, long long offset, long long size):
    """Start writing a range to disk, so that the final flush has little left to do.

    Now and then, what was written well before it leaves the page cache. A large output then reuses
    the same pages, which is quicker than taking fresh ones, and pushes no spill out.
    """
    cdef long long end = (offset + size) // STRIDE * STRIDE
    cdef long long behind = end - 2 * STRIDE, start = max(0, behind - 8 * STRIDE)
    with nogil:
        pymr_start_writeback(descriptor, offset, size)
        if offset < end and behind > 0:
            pymr_uncache(descriptor, start, behind - start)


def exchange(first, second):
    """Swap two paths in one step."""
    cdef bytes a = os.fsencode(first), b = os.fsencode(second)
    if pymr_exchange(a, b):
        raise OSError(errno, os.strerror(errno), second)


def die_with_parent(int parent):
    """Kill this process group once `parent` is gone, even if a mapper never frees the GIL."""
    with nogil:
        while getppid() == parent:
            usleep(100000)
        kill(0, SIGKILL)
