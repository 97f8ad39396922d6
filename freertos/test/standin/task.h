/* Part of the stand-in: see FreeRTOS.h. */
#ifndef STANDIN_TASK_H
#define STANDIN_TASK_H

#include "FreeRTOS.h"

typedef StaticTask_t *TaskHandle_t;

typedef struct {
    BaseType_t xOverflowCount;
    TickType_t xTimeOnEntering;
} TimeOut_t;

TaskHandle_t xTaskCreateStatic(void (*function)(void *), const char *name, uint32_t stack_words,
                               void *argument, UBaseType_t priority, const StackType_t *stack,
                               StaticTask_t *task);

typedef enum { eRunning, eBlocked } eTaskState;

/* A task counts as blocked from a little after it has begun to delay for ever. */
eTaskState eTaskGetState(TaskHandle_t task);

/* Deletes another task, as soon as that is in vTaskDelay. With configNUMBER_OF_CORES above 1 it
 * aborts unless the task is blocked, since a real kernel would go on using its memory. */
void vTaskDelete(TaskHandle_t task);

void vTaskDelay(TickType_t ticks);
TaskHandle_t xTaskGetCurrentTaskHandle(void);
UBaseType_t uxTaskGetNumberOfTasks(void);

/* The counter starts at its first reading, a little before it wraps. */
TickType_t xTaskGetTickCount(void);
TickType_t xTaskGetTickCountFromISR(void);
void vTaskSetTimeOutState(TimeOut_t *state);

#ifdef STANDIN_SPINLOCKS

typedef struct {
    bool held;
} portMUX_TYPE;

void standin_spin_lock(portMUX_TYPE *lock);
void standin_spin_unlock(portMUX_TYPE *lock);

#define portMUX_INITIALIZER_UNLOCKED {false}
#define portENTER_CRITICAL(lock) standin_spin_lock(lock)
#define portEXIT_CRITICAL(lock) standin_spin_unlock(lock)
#define portENTER_CRITICAL_ISR(lock) standin_spin_lock(lock)
#define portEXIT_CRITICAL_ISR(lock) standin_spin_unlock(lock)

#else

void taskENTER_CRITICAL(void);
void taskEXIT_CRITICAL(void);
UBaseType_t taskENTER_CRITICAL_FROM_ISR(void);
void taskEXIT_CRITICAL_FROM_ISR(UBaseType_t mask);

#endif

#endif
