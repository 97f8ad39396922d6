/* The list of tests. */
#include "bench.h"
#include "vectors.h"

static void test_vectors(void)
{
    const unsigned line = devsdk_run_vectors();
    devsdk_bench_check(line == 0, "vectors_data.h", line);
}

static const struct {
    const char *name;
    void (*run)(void);
} tests[] = {
    {"a deadline beyond the wrap of the tick counter", devsdk_test_tick_wrap}, /* must be first */
    {"the contract's vectors", test_vectors},
    {"a stop needs no room (vector 16)", devsdk_test_stop_needs_no_room},
    {"submitters race a stop", devsdk_test_submitters_race_a_stop},
    {"calls wait for room, in order", devsdk_test_calls_wait_in_order},
    {"a deadline or a stop ends the wait for room", devsdk_test_waiting_call_ends},
    {"input from an interrupt", devsdk_test_interrupt_input},
    {"a long reply wakes the owner only a few times", devsdk_test_few_wakes},
    {"the gap before a request follows the latest byte", devsdk_test_gap},
    {"the input holds the largest frame", devsdk_test_largest_frame},
    {"input from before a request is not its reply", devsdk_test_old_input},
    {"a stalled owner does not blame the device", devsdk_test_stalled_owner},
    {"an overrun does not pass for silence", devsdk_test_overrun},
    {"a callback cannot wait for its own task", devsdk_test_callback_cannot_wait},
    {"a short write fails only its command", devsdk_test_short_write},
    {"a lost link and its recovery", devsdk_test_recovery},
    {"Modbus reads and writes", devsdk_test_modbus_values},
    {"Modbus reads and writes that fail", devsdk_test_modbus_failures},
    {"refusals", devsdk_test_refusals},
};

devsdk_selftest_verdict_t devsdk_selftest_run(uint8_t priority,
                                              void (*report)(const devsdk_selftest_result_t *))
{
    devsdk_selftest_verdict_t worst = DEVSDK_SELFTEST_PASSED;
    devsdk_bench.device = devsdk_device(0);
    devsdk_bench.priority = priority;
    devsdk_bench.tasks = uxTaskGetNumberOfTasks();

    for (size_t i = 0; i < sizeof tests / sizeof tests[0] && worst != DEVSDK_SELFTEST_FAILED; i++) {
        devsdk_bench.result = (devsdk_selftest_result_t){.name = tests[i].name};
        tests[i].run();
        report(&devsdk_bench.result);
        if (devsdk_bench.result.verdict > worst) {
            worst = devsdk_bench.result.verdict;
        }
    }
    return worst;
}
