/* The devices' memory, and their starts and stops. */
#include "device.h"

/* What the owner needs beyond its turn and the user's functions: its own calls, the kernel's, and a
 * saved context with floating-point registers. */
#define OWN_STACK (160 * sizeof(void *))

#define STACK_WORDS_NEEDED \
    ((sizeof(devsdk_turn_t) + OWN_STACK + DEVSDK_CALLBACK_STACK) / sizeof(StackType_t))
#define STACK_WORDS \
    (STACK_WORDS_NEEDED > configMINIMAL_STACK_SIZE ? STACK_WORDS_NEEDED : configMINIMAL_STACK_SIZE)

/* Each start adds this to the instance, above where a count of boots reaches. */
#define INSTANCE_STEP (UINT64_C(1) << 32)

static devsdk_device_t devices[DEVSDK_DEVICES];
static StackType_t stacks[DEVSDK_DEVICES][STACK_WORDS];
static uint32_t starts;

devsdk_device_t *devsdk_device(unsigned index)
{
    return index < DEVSDK_DEVICES ? &devices[index] : NULL;
}

void devsdk_wake(const devsdk_device_t *device)
{
    if (device->wake.handle != NULL) {
        xSemaphoreGive(device->wake.handle);
    }
}

bool devsdk_is_owner(const devsdk_device_t *device)
{
    const TaskHandle_t self = xTaskGetCurrentTaskHandle();
    devsdk_lock();
    const bool is_owner = device->owner == self;
    devsdk_unlock();
    return is_owner;
}

/* Changes the owner's state if it is the expected one, and returns whether it was. */
static bool change(devsdk_device_t *device, devsdk_owner_state_t from, devsdk_owner_state_t to)
{
    devsdk_lock();
    const bool changed = device->owner_state == from;
    if (changed) {
        device->owner_state = to;
    }
    devsdk_unlock();
    return changed;
}

/* Deletes the owner if it has finished, and returns whether the device now has none. */
static bool delete_owner(devsdk_device_t *device)
{
    if (change(device, OWNER_FINISHED, OWNER_RUNNING)) { /* so that only one task deletes it */
        devsdk_delete_parked(device->owner);
        devsdk_lock();
        device->owner = NULL;
        device->owner_state = OWNER_NONE;
        devsdk_unlock();
    }
    return change(device, OWNER_NONE, OWNER_NONE);
}

static bool configure(devsdk_device_t *device, const devsdk_config_t *config)
{
    if (config->write == NULL || config->priority >= configMAX_PRIORITIES) {
        return false;
    }
    const bool sends_tickets = config->protocol != NULL && config->protocol->ordering == NULL;
    if (sends_tickets && config->instance == 0) {
        return false;
    }
    device->hooks = (devsdk_hooks_t){config->context, config->write, config->open, config->on_state,
                                     config->on_unsolicited};
    device->reported = DEVSDK_STATE_CLOSED;
    device->recovering = false;
    device->doubt = (devsdk_doubt_t){0};
    device->noise = 0;

    devsdk_config_t own = *config;
    devsdk_lock();
    own.instance += starts++ * INSTANCE_STEP;
    devsdk_unlock();
    return devsdk_link_init(&device->link, &own, DEVSDK_TICK);
}

devsdk_status_t devsdk_start(devsdk_device_t *device, const devsdk_config_t *config)
{
    if (!delete_owner(device) || !change(device, OWNER_NONE, OWNER_RUNNING)) {
        return DEVSDK_ERR_RUNNING;
    }
    if (!configure(device, config)) {
        change(device, OWNER_RUNNING, OWNER_NONE);
        return DEVSDK_ERR_INVALID;
    }
    if (device->wake.handle == NULL) {
        device->wake.handle = xSemaphoreCreateBinaryStatic(&device->wake.storage);
    }
    devsdk_ring_set_open(&device->ring, true);
    xTaskCreateStatic(devsdk_owner_run, "devsdk", STACK_WORDS, device, config->priority,
                      stacks[device - devices], &device->task);
    return DEVSDK_OK;
}

devsdk_status_t devsdk_recover(devsdk_device_t *device)
{
    const devsdk_machine_t *m = &device->link.machine;
    devsdk_status_t status = DEVSDK_ERR_CLOSED;

    devsdk_lock();
    if (m->open) {
        device->recovering = true;
        status = m->generation == UINT32_MAX ? DEVSDK_ERR_EXHAUSTED : DEVSDK_OK;
    }
    devsdk_unlock();
    devsdk_wake(device);
    return status;
}

void devsdk_post_stop(devsdk_device_t *device)
{
    devsdk_machine_close_ingress(&device->link.machine);
    devsdk_wake(device);
}

devsdk_status_t devsdk_stop_wait(devsdk_device_t *device, uint32_t limit_ms)
{
    if (devsdk_is_owner(device)) {
        return DEVSDK_ERR_OWNER_CONTEXT;
    }
    const devsdk_time_t limit = devsdk_now() + (devsdk_time_t)limit_ms * DEVSDK_MS;
    devsdk_post_stop(device);

    /* A stop is rare and short. Looking at each tick serves any number of waiters with no RAM. */
    while (!delete_owner(device)) {
        if (devsdk_now() >= limit) {
            return DEVSDK_ERR_RUNNING;
        }
        vTaskDelay(1);
    }
    return DEVSDK_OK;
}

void devsdk_snapshot(const devsdk_device_t *device, devsdk_snapshot_t *snapshot)
{
    devsdk_machine_snapshot(&device->link.machine, snapshot);
    devsdk_lock();
    snapshot->doubt = device->doubt;
    snapshot->noise = device->noise;
    snapshot->overruns = device->ring.overruns;
    devsdk_unlock();
}

void devsdk_capabilities(const devsdk_device_t *device, devsdk_capabilities_t *capabilities)
{
    *capabilities = (devsdk_capabilities_t){
        .ingress = DEVSDK_INGRESS,
        .quota = DEVSDK_QUOTA,
        .window = device->link.window,
        .history = DEVSDK_HISTORY,
        .max_payload = DEVSDK_MAX_PAYLOAD,
        .remote_cancel = false,
    };
}
