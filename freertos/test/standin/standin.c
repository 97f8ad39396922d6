/* Part of the stand-in: see FreeRTOS.h. */
#define _XOPEN_SOURCE 700

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

#include "semphr.h"
#include "task.h"

#define SECOND INT64_C(1000000000)
#define TICKS_TO_BLOCK 5u

typedef struct {
    pthread_t id;
    TaskHandle_t task;
    void (*function)(void *);
    void *argument;
    bool blocked, deleted;
} thread_t;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static int64_t first_reading;

/* Every wait is on the one condition, under the one mutex. */
static pthread_mutex_t kernel = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;
static UBaseType_t tasks = 1;

static StaticTask_t main_task;
static thread_t main_thread = {.task = &main_task};
static __thread thread_t *current = &main_thread;

static int64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static void init(void)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&changed, &attributes);
    first_reading = nanoseconds();
}

static void enter_kernel(void)
{
    pthread_once(&once, init);
    pthread_mutex_lock(&kernel);
}

/* Waits in the kernel until a flag is set or the ticks have passed, and returns the flag. */
static bool wait_for(const bool *flag, TickType_t ticks)
{
    const int64_t end = nanoseconds() + ticks * (SECOND / configTICK_RATE_HZ);
    const struct timespec limit = {end / SECOND, end % SECOND};
    while (!*flag && pthread_cond_timedwait(&changed, &kernel, &limit) == 0) {
    }
    return *flag;
}

static void set(bool *flag)
{
    enter_kernel();
    *flag = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&kernel);
}

static void *run(void *thread)
{
    current = thread;
    current->function(current->argument);
    abort(); /* a task must not return */
}

TaskHandle_t xTaskCreateStatic(void (*function)(void *), const char *name, uint32_t stack_words,
                               void *argument, UBaseType_t priority, const StackType_t *stack,
                               StaticTask_t *task)
{
    (void)name, (void)stack_words, (void)priority, (void)stack;
    thread_t *thread = malloc(sizeof *thread);
    if (thread == NULL || task->thread != NULL) { /* or its memory is still another task's */
        abort();
    }
    *thread = (thread_t){.task = task, .function = function, .argument = argument};
    enter_kernel();
    task->thread = thread;
    tasks++;
    if (pthread_create(&thread->id, NULL, run, thread) != 0) {
        abort();
    }
    pthread_mutex_unlock(&kernel);
    return task;
}

eTaskState eTaskGetState(TaskHandle_t task)
{
    enter_kernel();
    const thread_t *thread = task->thread;
    const eTaskState state = thread->blocked ? eBlocked : eRunning;
    pthread_mutex_unlock(&kernel);
    return state;
}

void vTaskDelete(TaskHandle_t task)
{
#if defined(configNUMBER_OF_CORES) && configNUMBER_OF_CORES > 1
    if (eTaskGetState(task) != eBlocked) {
        abort();
    }
#endif
    thread_t *thread = task->thread;
    set(&thread->deleted);
    pthread_join(thread->id, NULL);
    free(thread);
    enter_kernel();
    task->thread = NULL;
    tasks--;
    pthread_mutex_unlock(&kernel);
}

void vTaskDelay(TickType_t ticks)
{
    enter_kernel();
    if (ticks == portMAX_DELAY) {
        wait_for(&current->deleted, TICKS_TO_BLOCK);
        current->blocked = true;
    }
    const bool deleted = wait_for(&current->deleted, ticks);
    pthread_mutex_unlock(&kernel);
    if (deleted) {
        pthread_exit(NULL);
    }
}

TaskHandle_t xTaskGetCurrentTaskHandle(void)
{
    return current->task;
}

UBaseType_t uxTaskGetNumberOfTasks(void)
{
    pthread_mutex_lock(&kernel);
    const UBaseType_t count = tasks;
    pthread_mutex_unlock(&kernel);
    return count;
}

void vTaskSetTimeOutState(TimeOut_t *state)
{
    pthread_once(&once, init);
    const int64_t elapsed = (nanoseconds() - first_reading) * configTICK_RATE_HZ / SECOND;
    const uint64_t ticks = configINITIAL_TICK_COUNT + (uint64_t)elapsed;
    state->xOverflowCount = (BaseType_t)(ticks >> 32);
    state->xTimeOnEntering = (TickType_t)ticks;
}

TickType_t xTaskGetTickCount(void)
{
    TimeOut_t state;
    vTaskSetTimeOutState(&state);
    return state.xTimeOnEntering;
}

TickType_t xTaskGetTickCountFromISR(void)
{
    return xTaskGetTickCount();
}

#ifdef STANDIN_SPINLOCKS

void standin_spin_lock(portMUX_TYPE *lock)
{
    while (__atomic_test_and_set(&lock->held, __ATOMIC_ACQUIRE)) {
        sched_yield();
    }
}

void standin_spin_unlock(portMUX_TYPE *lock)
{
    __atomic_clear(&lock->held, __ATOMIC_RELEASE);
}

#else

static pthread_mutex_t critical = PTHREAD_MUTEX_INITIALIZER;

void taskENTER_CRITICAL(void)
{
    pthread_mutex_lock(&critical);
}

void taskEXIT_CRITICAL(void)
{
    pthread_mutex_unlock(&critical);
}

UBaseType_t taskENTER_CRITICAL_FROM_ISR(void)
{
    taskENTER_CRITICAL();
    return 0;
}

void taskEXIT_CRITICAL_FROM_ISR(UBaseType_t mask)
{
    (void)mask;
    taskEXIT_CRITICAL();
}

#endif

SemaphoreHandle_t xSemaphoreCreateBinaryStatic(StaticSemaphore_t *storage)
{
    storage->given = false;
    return storage;
}

void vSemaphoreDelete(SemaphoreHandle_t semaphore)
{
    semaphore->given = false;
}

BaseType_t xSemaphoreTake(SemaphoreHandle_t semaphore, TickType_t ticks)
{
    enter_kernel();
    const bool taken = wait_for(&semaphore->given, ticks);
    semaphore->given = false;
    pthread_mutex_unlock(&kernel);
    return taken ? pdTRUE : pdFALSE;
}

BaseType_t xSemaphoreGive(SemaphoreHandle_t semaphore)
{
    set(&semaphore->given);
    return pdTRUE;
}

BaseType_t xSemaphoreGiveFromISR(SemaphoreHandle_t semaphore, BaseType_t *woken)
{
    *woken = pdTRUE;
    return xSemaphoreGive(semaphore);
}
