/* The layouts and limits of the standard Modbus functions. */
#include <string.h>

#include "machine.h"
#include "modbus.h"

enum {
    DIAGNOSTICS = 8,
    READ_FILE = 20,
    ENCAPSULATED = 43,
    DEVICE_ID = 14, /* the byte after ENCAPSULATED that asks for identification */

    READ_HEAD = 2,      /* of a reply: a function and a byte count */
    ADDRESS_END = 3,    /* a function, and an address or a subfunction */
    FILE_RECORD = 7,    /* of a request: a reference type, a file, a record and a count */
    DEVICE_ID_HEAD = 7, /* of a reply; its last byte counts the objects */
    OBJECT_HEAD = 2,    /* an id and a length */
    MAX_ID_LEVEL = 4,
    MAX_READ_BYTES = 250,
    WHOLE = 255 /* an echo of all the request */
};

/* A function's flags. */
enum {
    READS = 1,   /* its purpose is the data in its reply */
    BITS = 2,    /* its items are bits, not registers */
    OPTIONAL = 4 /* makers also use the code for their own requests, which pass unchecked */
};

typedef struct {
    uint8_t head;  /* bytes that the PDU always has; 0 if its size is unknown */
    uint8_t count; /* bytes at the end of the head that count the bytes after it */
} layout_t;

typedef struct {
    uint8_t flags;
    layout_t request;
    layout_t reply;
    uint8_t echo; /* bytes of the request that the reply begins with */

    /* The most bytes of data in the range that follows the function code, and in the range that
     * ends the request's head. They are 0 without such a range. */
    uint8_t most_read, most_write;
} function_t;

static const function_t functions[] = {
    [1] = {READS | BITS, {5, 0}, {2, 1}, 0, 250, 0},    /* read coils */
    [2] = {READS | BITS, {5, 0}, {2, 1}, 0, 250, 0},    /* read discrete inputs */
    [3] = {READS, {5, 0}, {2, 1}, 0, 250, 0},           /* read holding registers */
    [4] = {READS, {5, 0}, {2, 1}, 0, 250, 0},           /* read input registers */
    [5] = {0, {5, 0}, {5, 0}, WHOLE, 0, 0},             /* write a coil */
    [6] = {0, {5, 0}, {5, 0}, WHOLE, 0, 0},             /* write a register */
    [7] = {READS | OPTIONAL, {1, 0}, {2, 0}, 0, 0, 0},  /* read the exception status */
    [11] = {READS | OPTIONAL, {1, 0}, {5, 0}, 0, 0, 0}, /* get the event counter */
    [12] = {READS | OPTIONAL, {1, 0}, {2, 1}, 0, 0, 0}, /* get the event log */
    [15] = {BITS, {6, 1}, {5, 0}, 5, 0, 246},           /* write coils */
    [16] = {0, {6, 1}, {5, 0}, 5, 0, 246},              /* write registers */
    [17] = {READS | OPTIONAL, {1, 0}, {2, 1}, 0, 0, 0}, /* report the server's id */
    [20] = {READS | OPTIONAL, {2, 1}, {2, 1}, 0, 0, 0}, /* read file records */
    [21] = {OPTIONAL, {2, 1}, {2, 1}, WHOLE, 0, 0},     /* write file records */
    [22] = {0, {7, 0}, {7, 0}, WHOLE, 0, 0},            /* mask a register */
    [23] = {READS, {10, 1}, {2, 1}, 0, 250, 242},       /* write and read registers */
    [24] = {READS | OPTIONAL, {3, 0}, {3, 2}, 0, 0, 0}, /* read a queue */
};

static const function_t unknown = {0, {0, 0}, {0, 0}, 0, 0, 0};
static const function_t return_query = {OPTIONAL, {0, 0}, {0, 0}, WHOLE, 0, 0};
static const function_t diagnostic_command = {OPTIONAL, {5, 0}, {5, 0}, WHOLE, 0, 0};
static const function_t diagnostic_report = {OPTIONAL, {5, 0}, {5, 0}, ADDRESS_END, 0, 0};
static const function_t read_device_id = {READS, {4, 0}, {DEVICE_ID_HEAD, 0}, 0, 0, 0};

static uint32_t word(const uint8_t *bytes)
{
    return (uint32_t)bytes[0] << 8 | bytes[1];
}

static const function_t *diagnostic(uint32_t subfunction)
{
    if (subfunction == 0) {
        return &return_query;
    }
    if (subfunction == 1 || subfunction == 3 || subfunction == 10 || subfunction == 20) {
        return &diagnostic_command;
    }
    const bool reports = subfunction == 2 || (subfunction >= 11 && subfunction <= 18);
    return reports ? &diagnostic_report : &unknown;
}

/* Describes a request or a reply that begins with these bytes, of which there is at least one. */
static const function_t *function_of(const uint8_t *pdu, size_t have)
{
    if (pdu[0] == DIAGNOSTICS && have >= ADDRESS_END) {
        return diagnostic(word(&pdu[1]));
    }
    if (pdu[0] == ENCAPSULATED && have >= 2 && pdu[1] == DEVICE_ID) {
        return &read_device_id;
    }
    return pdu[0] < sizeof functions / sizeof functions[0] ? &functions[pdu[0]] : &unknown;
}

/* Returns the least size of a PDU that begins with these bytes. */
static uint32_t size_by(const layout_t *layout, const uint8_t *pdu, size_t have)
{
    if (layout->count == 0 || have < layout->head) {
        return layout->head;
    }
    const uint8_t *count = &pdu[layout->head - layout->count];
    return layout->head + (layout->count == 1 ? count[0] : word(count));
}

/* A range is an address and a count of items. */
static uint32_t data_size(const function_t *f, const uint8_t *range)
{
    const uint32_t count = word(&range[2]);
    return (f->flags & BITS) != 0 ? (count + 7) / 8 : count * 2;
}

static bool is_valid_range(const function_t *f, const uint8_t *range, uint32_t most)
{
    const uint32_t count = word(&range[2]);
    return count >= 1 && data_size(f, range) <= most && word(range) + count - 1 <= UINT16_MAX;
}

bool devsdk_modbus_is_valid(const uint8_t *request, size_t size)
{
    if (size < 1 || size > MODBUS_MAX_PDU || request[0] == 0 ||
        request[0] >= MODBUS_EXCEPTION_BIT) {
        return false;
    }
    const function_t *f = function_of(request, size);
    if ((f->flags & OPTIONAL) != 0 || f->request.head == 0) {
        return true;
    }
    if (size != size_by(&f->request, request, size) ||
        (f->most_read > 0 && !is_valid_range(f, &request[1], f->most_read))) {
        return false;
    }
    if (f->most_write > 0) {
        const uint8_t *range = &request[f->request.head - 5]; /* a byte count follows it */
        return is_valid_range(f, range, f->most_write) && range[4] == data_size(f, range);
    }
    return f != &read_device_id || (request[2] >= 1 && request[2] <= MAX_ID_LEVEL);
}

bool devsdk_modbus_returns_data(uint8_t function)
{
    return function == ENCAPSULATED || (function_of(&function, 1)->flags & READS) != 0;
}

/* Returns whether a request of an optional function has the standard layout. */
static bool is_standard(const function_t *f, const uint8_t *request, size_t size)
{
    if (request[0] == READ_FILE &&
        (size <= READ_HEAD || devsdk_divide(request[1], FILE_RECORD) * FILE_RECORD != request[1])) {
        return false;
    }
    return f == &return_query || size_by(&f->request, request, size) == size;
}

/* Adds a length, a reference type and the registers for each record. It is 0 if they do not fit. */
static uint8_t file_reply_size(const uint8_t *request, size_t size)
{
    uint32_t reply = READ_HEAD;
    for (size_t at = READ_HEAD; at < size; at += FILE_RECORD) {
        reply += 2 + 2 * word(&request[at + FILE_RECORD - 2]);
    }
    return reply > MODBUS_MAX_PDU ? 0 : (uint8_t)reply;
}

void devsdk_modbus_shape(const uint8_t *request, size_t size, devsdk_shape_t *shape)
{
    const function_t *f = function_of(request, size);
    memset(shape, 0, sizeof *shape);
    memcpy(shape->head, request, size < sizeof shape->head ? size : sizeof shape->head);
    if ((f->flags & OPTIONAL) != 0 ? !is_standard(f, request, size) : f->reply.head == 0) {
        return;
    }
    shape->known = true;
    shape->echo = f->echo == WHOLE ? (uint8_t)size : f->echo;
    shape->echo_crc = devsdk_rtu_crc(request, shape->echo);
    shape->counted = f->reply.count == 1 && f->echo == 0;
    if (f->most_read > 0) {
        shape->size = (uint8_t)(READ_HEAD + data_size(f, &request[1]));
    } else if (f->echo == WHOLE) {
        shape->size = (uint8_t)size;
    } else if (request[0] == READ_FILE) {
        shape->size = file_reply_size(request, size);
    } else if (f->reply.count == 0 && f != &read_device_id) {
        shape->size = f->reply.head;
    }
}

/* Walks the objects of a reply that identifies a device. */
static uint32_t device_id_size(const uint8_t *start, size_t have)
{
    uint32_t size = DEVICE_ID_HEAD;
    const unsigned objects = have < DEVICE_ID_HEAD ? 0 : start[DEVICE_ID_HEAD - 1];
    for (unsigned i = 0; i < objects; i++) {
        size += OBJECT_HEAD;
        if (size <= have) {
            size += start[size - 1];
        }
    }
    return size;
}

/* Returns whether some read is answered with so many bytes of data. */
static bool is_read_size(const function_t *f, unsigned size)
{
    return size > 0 && size <= MAX_READ_BYTES && ((f->flags & BITS) != 0 || size % 2 == 0);
}

int devsdk_modbus_reply_size(const uint8_t *start, size_t have)
{
    if (have == 0) {
        return 1;
    }
    if ((start[0] & ~MODBUS_EXCEPTION_BIT) == 0) {
        return MODBUS_IMPOSSIBLE;
    }
    if (start[0] > MODBUS_EXCEPTION_BIT) {
        return MODBUS_EXCEPTION_SIZE;
    }
    if ((start[0] == DIAGNOSTICS && have < ADDRESS_END) || (start[0] == ENCAPSULATED && have < 2)) {
        return (int)have + 1; /* the subfunction is still to come */
    }
    const function_t *f = function_of(start, have);
    if (f->reply.head == 0) {
        return MODBUS_UNKNOWN;
    }
    if (f->most_read > 0 && have >= READ_HEAD && !is_read_size(f, start[1])) {
        return MODBUS_IMPOSSIBLE;
    }
    const uint32_t size =
        f == &read_device_id ? device_id_size(start, have) : size_by(&f->reply, start, have);
    return size > MODBUS_MAX_PDU ? MODBUS_IMPOSSIBLE : (int)size;
}
