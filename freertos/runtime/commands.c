/* Submitting and cancelling. */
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
