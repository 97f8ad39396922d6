/* Runs the self-test on the stand-in. A thread plays the interrupt. */
#define _XOPEN_SOURCE 700

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "devsdk_selftest.h"

static void *interrupt_often(void *argument)
{
    const struct timespec period = {0, 200000};
    while (nanosleep(&period, NULL) == 0) {
        devsdk_selftest_interrupt();
    }
    return argument;
}

static void report(const devsdk_selftest_result_t *result)
{
    if (result->verdict == DEVSDK_SELFTEST_FAILED) {
        printf("FAILED   %s: %s:%u\n", result->name, result->file, result->line);
    } else if (result->verdict == DEVSDK_SELFTEST_NOT_RUN) {
        printf("NOT RUN  %s\n", result->name);
    }
}

int main(void)
{
    pthread_t interrupts;
    if (pthread_create(&interrupts, NULL, interrupt_often, NULL) != 0) {
        return EXIT_FAILURE;
    }
    if (devsdk_selftest_run(2, report) != DEVSDK_SELFTEST_PASSED) {
        return EXIT_FAILURE;
    }
    puts("the self-test passes on the stand-in");
    return EXIT_SUCCESS;
}
