/* The owner's loop. It holds no policy: it hands the link its input and the time, and carries out
 * what the link decides. */
#include "device.h"

/* Runs the callbacks for what has been decided, and empties the turn. */
static void deliver(devsdk_device_t *d, devsdk_turn_t *turn)
{
    const devsdk_doubt_t *doubt = devsdk_link_doubt(&d->link);
    devsdk_lock();
    d->doubt = *doubt;
    d->noise = d->link.noise;
    devsdk_unlock();

    for (size_t i = 0; i < turn->outbox.count; i++) {
        const devsdk_delivery_t *delivery = &turn->outbox.items[i];
        if (delivery->receiver != NULL) {
            delivery->receiver(delivery->context, &delivery->event);
        }
    }
    if (turn->unsolicited != NULL && d->hooks.on_unsolicited != NULL) {
        d->hooks.on_unsolicited(d->hooks.context, turn->unsolicited, turn->unsolicited_size);
    }
    if (d->reported != d->link.machine.state && d->hooks.on_state != NULL) {
        d->reported = d->link.machine.state;
        d->hooks.on_state(d->hooks.context, d->reported);
    }
    devsdk_link_begin(&d->link, turn);
}

static bool take_recovering(devsdk_device_t *d)
{
    devsdk_lock();
    const bool recovering = d->recovering;
    d->recovering = false;
    devsdk_unlock();
    return recovering;
}

/* Carries out a recovery that was posted, and opens a link that is starting. */
static void bring_up(devsdk_device_t *d, devsdk_turn_t *turn)
{
    devsdk_machine_t *m = &d->link.machine;
    if (!devsdk_machine_is_open(m)) {
        return;
    }
    if (take_recovering(d) && m->state != DEVSDK_STATE_STARTING) {
        devsdk_link_down(&d->link);
        devsdk_machine_restart(m);
        deliver(d, turn);
    }
    if (m->state == DEVSDK_STATE_STARTING) {
        const bool up = d->hooks.open == NULL || d->hooks.open(d->hooks.context);
        take_recovering(d); /* one that is posted while the device is starting does nothing */
        if (up) {
            devsdk_machine_up(m);
        } else {
            devsdk_link_down(&d->link);
        }
        deliver(d, turn);
    }
}

/* Decides all that can be decided, and returns whether input may be left for another turn. */
static bool serve(devsdk_device_t *d, devsdk_turn_t *turn, devsdk_time_t *read_to)
{
    size_t room = 0;
    uint8_t *in = devsdk_link_room(&d->link, &room);
    const devsdk_time_t before = devsdk_now();
    const size_t size = devsdk_ring_take(&d->ring, in, room);
    if (size < room) {
        *read_to = before;
    }
    d->link.input.overrun = devsdk_ring_take_overrun(&d->ring);
    if (size > 0) {
        devsdk_link_received(&d->link, size, devsdk_ring_fed_at(&d->ring));
    }
    const devsdk_time_t now = devsdk_now();
    devsdk_serve_line(d, now);
    devsdk_link_tick(&d->link, *read_to, now);

    const bool more = size == room || turn->unsolicited != NULL;
    deliver(d, turn);
    return more;
}

/* Writes the next request, if one may go. No callback runs between the checks and the write. */
static void transmit(devsdk_device_t *d, devsdk_turn_t *turn)
{
    const size_t size = devsdk_link_encode(&d->link, devsdk_now());

    /* Where order matters, what has already arrived must not pass for the reply. */
    if (size == 0 || (d->link.protocol->ordering != NULL && !devsdk_ring_is_empty(&d->ring))) {
        return;
    }
    const size_t taken = d->hooks.write(d->hooks.context, turn->bytes, size);
    devsdk_link_wrote(&d->link, size, taken, devsdk_now());
    deliver(d, turn);
}

/* Sleeps until a post, enough input, the link's next timer, or the limit. */
static void rest(devsdk_device_t *d, devsdk_time_t limit)
{
    if (devsdk_ring_wake_at(&d->ring, devsdk_link_wanted(&d->link))) {
        devsdk_take_by(d->wake.handle, devsdk_earlier(limit, devsdk_link_next(&d->link)));
    }
}

void devsdk_owner_run(void *argument)
{
    devsdk_device_t *d = argument;
    devsdk_turn_t turn;
    devsdk_time_t read_to = 0;

    const TaskHandle_t self = xTaskGetCurrentTaskHandle();
    devsdk_lock();
    d->owner = self;
    devsdk_unlock();

    devsdk_link_begin(&d->link, &turn);
    deliver(d, &turn);
    while (d->link.machine.state != DEVSDK_STATE_CLOSED) {
        bring_up(d, &turn);
        const bool more = serve(d, &turn, &read_to);
        if (!more || d->link.protocol->ordering == NULL) {
            transmit(d, &turn);
        }
        /* This turn may have made room for a call, or may be the last. */
        const devsdk_time_t line_due = devsdk_serve_line(d, devsdk_now());
        if (!more && d->link.machine.state != DEVSDK_STATE_CLOSED) {
            rest(d, line_due);
        }
    }
    devsdk_ring_set_open(&d->ring, false);

    /* The next stop or start deletes this task. If it deleted itself, its memory could not be used
     * again until the idle task had run. */
    devsdk_lock();
    d->owner_state = OWNER_FINISHED;
    devsdk_unlock();
    devsdk_park();
}
