/* Submitting and cancelling, and the blocking call that is built on them. */
#include <string.h>

#include "device.h"

devsdk_status_t devsdk_submit(devsdk_device_t *device, const devsdk_command_t *command,
                              devsdk_ticket_t *ticket)
{
    /* The ticket is stored as the command enters the ingress. Any later, and the receiver might
     * read it first, or have freed or reused its memory. */
    devsdk_ticket_t unwanted;
    if (ticket == NULL) {
        ticket = &unwanted;
    }
    memset(ticket, 0, sizeof *ticket);
    const devsdk_status_t status = devsdk_link_submit(&device->link, command, devsdk_now(), ticket);
    if (status == DEVSDK_OK || status == DEVSDK_ERR_CLOSED) {
        devsdk_wake(device); /* a stop may be waiting for this submit to give its slot back */
    }
    return status;
}

void devsdk_cancel(devsdk_device_t *device, const devsdk_ticket_t *ticket)
{
    if (devsdk_machine_cancel(&device->link.machine, ticket)) {
        devsdk_wake(device);
    }
}

/* Lives on the caller's stack until the last event. */
typedef struct {
    devsdk_signal_t ended;
    devsdk_event_t *last;
    uint8_t *reply;
    size_t capacity;
} call_t;

static void receive(void *context, const devsdk_event_t *event)
{
    const call_t *call = context;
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

devsdk_status_t devsdk_call(devsdk_device_t *device, const devsdk_command_t *command,
                            uint8_t *reply, size_t capacity, devsdk_event_t *last)
{
    memset(last, 0, sizeof *last);
    if (devsdk_is_owner(device)) {
        return DEVSDK_ERR_OWNER_CONTEXT;
    }
    call_t call = {.last = last, .reply = reply, .capacity = capacity};
    call.ended.handle = xSemaphoreCreateBinaryStatic(&call.ended.storage);

    devsdk_command_t own = *command;
    own.receiver = receive;
    own.context = &call;
    devsdk_status_t status = devsdk_submit(device, &own, NULL);
    if (status == DEVSDK_OK) {
        devsdk_take_by(call.ended.handle, DEVSDK_NEVER); /* the deadline bounds it */
        status = last->cause;
    }
    vSemaphoreDelete(call.ended.handle);
    return status;
}
