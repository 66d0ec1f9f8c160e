/* A program marks the region to count by closing these descriptors, which does nothing else. */
#ifndef BENCH_QEMU_MARKS_H
#define BENCH_QEMU_MARKS_H

enum { MARK_START = -7001, MARK_STOP = -7002 };

#endif
