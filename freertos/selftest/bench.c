#include "bench.h"

devsdk_bench_t devsdk_bench;

bool devsdk_bench_check(bool holds, const char *file, unsigned line)
{
    devsdk_lock();
    if (!holds && devsdk_bench.result.verdict != DEVSDK_SELFTEST_FAILED) {
        devsdk_bench.result.verdict = DEVSDK_SELFTEST_FAILED;
        devsdk_bench.result.file = file;
        devsdk_bench.result.line = line;
    }
    devsdk_unlock();
    return holds;
}

bool devsdk_bench_needs_modbus(void)
{
    if (DEVSDK_MAX_PAYLOAD < 253) {
        devsdk_bench.result.verdict = DEVSDK_SELFTEST_NOT_RUN;
    }
    return DEVSDK_MAX_PAYLOAD >= 253;
}

static size_t echo(void *context, const uint8_t *bytes, size_t size)
{
    (void)context;
    CHECK(devsdk_feed(devsdk_bench.device, bytes, size) == size);
    return size;
}

size_t devsdk_bench_discard(void *context, const uint8_t *bytes, size_t size)
{
    (void)context;
    (void)bytes;
    return size;
}

devsdk_config_t devsdk_bench_config(void)
{
    return (devsdk_config_t){
        .protocol = &devsdk_frames,
        .instance = 1,
        .reply_timeout_ms = BENCH_PATIENCE_MS,
        .priority = (uint8_t)(devsdk_bench.priority + 1),
        .write = echo,
    };
}

devsdk_books_t devsdk_bench_stop(void)
{
    devsdk_device_t *device = devsdk_bench.device;
    const devsdk_command_t command = {0};
    const uint8_t byte = 0;
    devsdk_snapshot_t s;

    CHECK(devsdk_stop_wait(device, BENCH_PATIENCE_MS) == DEVSDK_OK);
    CHECK(uxTaskGetNumberOfTasks() == devsdk_bench.tasks);
    CHECK(devsdk_submit(device, &command, NULL) == DEVSDK_ERR_CLOSED);
    CHECK(devsdk_recover(device) == DEVSDK_ERR_CLOSED);
    CHECK(devsdk_feed(device, &byte, 1) == 0);
    CHECK(devsdk_stop_wait(device, 0) == DEVSDK_OK);

    devsdk_snapshot(device, &s);
    CHECK(s.state == DEVSDK_STATE_CLOSED);
    CHECK(s.books.pending == 0 && s.books.live == 0 && devsdk_books_balance(&s.books));
    return s.books;
}

void devsdk_bench_spawn(bench_task_t *task, void (*function)(void *), void *argument)
{
    task->handle = xTaskCreateStatic(function, "bench", BENCH_STACK_WORDS, argument,
                                     devsdk_bench.priority, task->stack, &task->storage);
}

void devsdk_bench_raise(unsigned *counter)
{
    devsdk_lock();
    ++*counter;
    devsdk_unlock();
}

unsigned devsdk_bench_read(const unsigned *counter)
{
    devsdk_lock();
    const unsigned value = *counter;
    devsdk_unlock();
    return value;
}

bool devsdk_bench_await(const unsigned *counter, unsigned value)
{
    const uint32_t limit = BENCH_PATIENCE_MS / 1000 * configTICK_RATE_HZ;
    for (uint32_t ticks = 0; ticks < limit && devsdk_bench_read(counter) < value; ticks++) {
        vTaskDelay(1);
    }
    return devsdk_bench_read(counter) >= value;
}
