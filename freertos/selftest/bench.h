/* What the tests of the runtime share. */
#ifndef DEVSDK_BENCH_H
#define DEVSDK_BENCH_H

#include "devsdk.h"
#include "devsdk_selftest.h"
#include "kernel.h"

/* The limit on a wait for something that must happen. A sound run never comes near it. */
#define BENCH_PATIENCE_MS 30000u

/* Records the first failure, from any task, and yields whether the condition holds. */
#define CHECK(condition) devsdk_bench_check((condition), __FILE__, __LINE__)

typedef struct {
    devsdk_device_t *device;
    uint8_t priority;  /* of the task that runs the tests */
    UBaseType_t tasks; /* how many there were before the first */
    devsdk_selftest_result_t result;
} devsdk_bench_t;

#define BENCH_STACK_WORDS (configMINIMAL_STACK_SIZE + 128 * sizeof(void *) / sizeof(StackType_t))

/* A task that a test creates. */
typedef struct {
    TaskHandle_t handle;
    StaticTask_t storage;
    StackType_t stack[BENCH_STACK_WORDS];
} bench_task_t;

extern devsdk_bench_t devsdk_bench;

bool devsdk_bench_check(bool holds, const char *file, unsigned line);

/* Returns whether the capacities allow Modbus. If they do not, it marks the test as not run. */
bool devsdk_bench_needs_modbus(void);

/* Returns a configuration for frames, with a line that echoes them. */
devsdk_config_t devsdk_bench_config(void);

/* A write function for a line on which nothing answers. */
size_t devsdk_bench_discard(void *context, const uint8_t *bytes, size_t size);

/* Stops the device, checks that nothing of it is left, and returns its books. */
devsdk_books_t devsdk_bench_stop(void);

/* Runs a function in a task of the tests' own priority. It must end with devsdk_park. */
void devsdk_bench_spawn(bench_task_t *task, void (*function)(void *), void *argument);

/* Counters that tasks share. */
void devsdk_bench_raise(unsigned *counter);
unsigned devsdk_bench_read(const unsigned *counter);

/* Waits until a counter has reached a value, and returns whether it has. */
bool devsdk_bench_await(const unsigned *counter, unsigned value);

void devsdk_test_tick_wrap(void);
void devsdk_test_refusals(void);
void devsdk_test_callback_cannot_wait(void);
void devsdk_test_short_write(void);
void devsdk_test_recovery(void);
void devsdk_test_interrupt_input(void);
void devsdk_test_few_wakes(void);
void devsdk_test_gap(void);
void devsdk_test_largest_frame(void);
void devsdk_test_old_input(void);
void devsdk_test_stalled_owner(void);
void devsdk_test_overrun(void);
void devsdk_test_calls_wait_in_order(void);
void devsdk_test_waiting_call_ends(void);
void devsdk_test_modbus_values(void);
void devsdk_test_modbus_failures(void);
void devsdk_test_stop_needs_no_room(void);
void devsdk_test_submitters_race_a_stop(void);

#endif
