/*
 * A STAND-IN, and not FreeRTOS: the few kernel calls that devsdk and its self-test make, on POSIX
 * threads. Tasks run truly in parallel, and priorities and the given stacks are ignored. It lets
 * the self-test run under the sanitizers, and the library be compiled, where there is no kernel.
 *
 * With STANDIN_SPINLOCKS its critical sections take a lock, as those of ESP-IDF do.
 */
#ifndef STANDIN_FREERTOS_H
#define STANDIN_FREERTOS_H

#include <stdbool.h>
#include <stdint.h>

#define configSUPPORT_STATIC_ALLOCATION 1
#define configMAX_PRIORITIES 5
#define configMINIMAL_STACK_SIZE 128u
#ifndef configTICK_RATE_HZ
#define configTICK_RATE_HZ 1000u
#endif
#define configINITIAL_TICK_COUNT (UINT32_MAX - configTICK_RATE_HZ / 5)
#define INCLUDE_vTaskDelay 1
#define INCLUDE_vTaskDelete 1
#define INCLUDE_xTaskGetCurrentTaskHandle 1

typedef long BaseType_t;
typedef unsigned long UBaseType_t;
typedef uint32_t TickType_t;
typedef uint32_t StackType_t;

#define pdFALSE 0
#define pdTRUE 1
#define portMAX_DELAY UINT32_MAX
#define portYIELD_FROM_ISR(woken) ((void)(woken))

/* On a Cortex-M these are a little larger than the kernel's own with the usual options, so that
 * the library's RAM can be measured. */
typedef struct {
    void *thread;
    void *padding[23];
} StaticTask_t;

typedef struct {
    bool given;
    void *padding[19];
} StaticSemaphore_t;

#endif
