/* Includes the kernel, refuses one that will not do, and covers the differences between kernels. */
#ifndef DEVSDK_KERNEL_H
#define DEVSDK_KERNEL_H

#ifdef ESP_PLATFORM
#include "freertos/FreeRTOS.h"
#include "freertos/semphr.h"
#include "freertos/task.h"
#else
#include "FreeRTOS.h"
#include "semphr.h"
#include "task.h"
#endif

#include "lock.h"

#if configSUPPORT_STATIC_ALLOCATION != 1 || INCLUDE_vTaskDelete != 1 || INCLUDE_vTaskDelay != 1 || \
    (INCLUDE_xTaskGetCurrentTaskHandle != 1 && configUSE_MUTEXES != 1)
#error "devsdk needs static allocation, vTaskDelete, vTaskDelay and xTaskGetCurrentTaskHandle"
#endif

/* The number of cores has had three names. */
#if (defined(configNUMBER_OF_CORES) && configNUMBER_OF_CORES > 1) || \
    (defined(configNUM_CORES) && configNUM_CORES > 1) || \
    (defined(portNUM_PROCESSORS) && portNUM_PROCESSORS > 1)
#define DEVSDK_SEVERAL_CORES
#endif

/* If a task is deleted while another core runs it, the kernel goes on using its memory, which the
 * next start would overwrite. ESP-IDF's own kernel calls a task blocked only once it has left its
 * core. The standard kernel, which CONFIG_FREERTOS_SMP selects, does so a moment too soon. */
#if defined(DEVSDK_SEVERAL_CORES) && (!defined(ESP_PLATFORM) || defined(CONFIG_FREERTOS_SMP))
#error "devsdk cannot delete its task safely on several cores, except with ESP-IDF's own kernel"
#endif

/* Blocks the calling task until another deletes it. */
static inline void devsdk_park(void)
{
    for (;;) {
        vTaskDelay(portMAX_DELAY);
    }
}

/* Deletes a task that has nothing left to do but park. Its memory is free when this returns. With
 * several cores it may first block for a tick or so, until the task has got there. */
static inline void devsdk_delete_parked(TaskHandle_t task)
{
#ifdef DEVSDK_SEVERAL_CORES
    while (eTaskGetState(task) != eBlocked) {
        vTaskDelay(1);
    }
#endif
    vTaskDelete(task);
}

/* devsdk_lock and devsdk_unlock, for an interrupt. The second takes what the first returns. */
UBaseType_t devsdk_lock_from_isr(void);
void devsdk_unlock_from_isr(UBaseType_t saved);

#endif
