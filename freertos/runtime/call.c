/*
 * The blocking call. Callers stand in a line, and the owner submits the first one's command when
 * there is room for it. If each tried for itself, a task that calls in a loop would take every
 * place that comes free, and the others would wait for ever.
 */
#include <string.h>

#include "device.h"

/* Lives on the caller's stack. It is the owner's from when it joins the line until it has ended. */
struct devsdk_call {
    devsdk_call_t *next; /* in the line; under the lock */
    devsdk_event_t *last;
    uint8_t *reply;
    size_t capacity;
    devsdk_time_t deadline;
    devsdk_command_t command;
    devsdk_signal_t ended;
};

static void receive(void *context, const devsdk_event_t *event)
{
    const devsdk_call_t *call = context;
    if (event->kind == DEVSDK_EVENT_ACCEPTED) {
        return;
    }
    *call->last = *event;
    call->last->payload = call->reply;
    if (event->size > call->capacity) {
        call->last->size = call->capacity;
        call->last->cause = DEVSDK_ERR_TOO_LONG;
    }
    if (call->last->size > 0) {
        memcpy(call->reply, event->payload, call->last->size);
    }
    xSemaphoreGive(call->ended.handle);
}

/* Puts a call at the end of the line, or if it is urgent behind the other urgent ones. It returns
 * false if the device is stopping, since the owner may never look at the line again. */
static bool join_line(devsdk_device_t *device, devsdk_call_t *call)
{
    devsdk_lock();
    const bool open = device->link.machine.open;
    if (open) {
        devsdk_call_t **place = &device->line;
        while (*place != NULL && ((*place)->command.urgent || !call->command.urgent)) {
            place = &(*place)->next;
        }
        call->next = *place;
        *place = call;
    }
    devsdk_unlock();
    return open;
}

/* Takes the first call that need wait no longer out of the line. If there is none it returns NULL,
 * having lowered *next to the earliest deadline. */
static devsdk_call_t *leave_line(devsdk_device_t *device, devsdk_time_t now, devsdk_time_t *next)
{
    const devsdk_machine_t *m = &device->link.machine;
    devsdk_call_t **place = &device->line;

    devsdk_lock();
    const bool must_wait = m->open && devsdk_machine_is_full(m);
    while (must_wait && *place != NULL && now < (*place)->deadline) {
        *next = devsdk_earlier(*next, (*place)->deadline);
        place = &(*place)->next;
    }
    devsdk_call_t *call = *place;
    if (call != NULL) {
        *place = call->next;
    }
    devsdk_unlock();
    return call;
}

devsdk_time_t devsdk_serve_line(devsdk_device_t *device, devsdk_time_t now)
{
    devsdk_time_t next = DEVSDK_NEVER;
    for (;;) {
        devsdk_call_t *call = leave_line(device, now, &next);
        if (call == NULL) {
            return next;
        }
        devsdk_status_t status = DEVSDK_ERR_EXPIRED;
        if (now < call->deadline) {
            devsdk_ticket_t unwanted;
            status = devsdk_machine_submit(&device->link.machine, &call->command, call->deadline,
                                           &unwanted);
        }
        if (status == DEVSDK_OK) {
            next = 0;
        } else {
            call->last->cause = status;
            xSemaphoreGive(call->ended.handle);
        }
    }
}

/* Waits in the line, and then for the last event. */
static devsdk_status_t await(devsdk_device_t *device, devsdk_call_t *call)
{
    memset(call->last, 0, sizeof *call->last);
    if (!join_line(device, call)) {
        return DEVSDK_ERR_CLOSED;
    }
    devsdk_wake(device);
    devsdk_take_by(call->ended.handle, DEVSDK_NEVER); /* the deadline bounds it */
    return call->last->cause;
}

static devsdk_status_t run(devsdk_device_t *device, devsdk_call_t *call)
{
    if (devsdk_is_owner(device)) {
        return DEVSDK_ERR_OWNER_CONTEXT;
    }
    devsdk_status_t status =
        devsdk_link_prepare(&device->link, &call->command, devsdk_now(), &call->deadline);
    if (status != DEVSDK_OK) {
        return status;
    }
    call->ended.handle = xSemaphoreCreateBinaryStatic(&call->ended.storage);
    do {
        status = await(device, call);
    } while (status == DEVSDK_ERR_FULL); /* a devsdk_submit took the room that the owner had seen */
    vSemaphoreDelete(call->ended.handle);
    return status;
}

devsdk_status_t devsdk_call(devsdk_device_t *device, const devsdk_command_t *command,
                            uint8_t *reply, size_t capacity, devsdk_event_t *last)
{
    devsdk_call_t call = {.last = last, .reply = reply, .capacity = capacity, .command = *command};
    call.command.receiver = receive;
    call.command.context = &call;

    memset(last, 0, sizeof *last);
    last->cause = run(device, &call);
    return last->cause;
}
