/*
 * Tests devsdk on your own kernel, compiler and processor. It needs no serial port.
 *
 * Call devsdk_selftest_run from a task, while device 0 is stopped and no other task is created or
 * deleted. Meanwhile call devsdk_selftest_interrupt from a periodic interrupt, such as the tick
 * hook. The wrap of the tick counter is tested only if it is less than 10 s away, as
 * configINITIAL_TICK_COUNT can arrange.
 */
#ifndef DEVSDK_SELFTEST_H
#define DEVSDK_SELFTEST_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    DEVSDK_SELFTEST_PASSED,
    DEVSDK_SELFTEST_NOT_RUN,
    DEVSDK_SELFTEST_FAILED
} devsdk_selftest_verdict_t;

typedef struct {
    const char *name;
    devsdk_selftest_verdict_t verdict;
    const char *file; /* of the first check that failed, or NULL */
    unsigned line;
} devsdk_selftest_result_t;

/* Reports on each test up to the first that fails, and returns the worst verdict. priority is the
 * calling task's; there must be one above it and one below. */
devsdk_selftest_verdict_t devsdk_selftest_run(uint8_t priority,
                                              void (*report)(const devsdk_selftest_result_t *));

/* Returns whether it woke a task of higher priority. */
bool devsdk_selftest_interrupt(void);

#ifdef __cplusplus
}
#endif

#endif
