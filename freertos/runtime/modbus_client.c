/*
 * Modbus reads and writes with typed values. Nothing else in the library refers to this file.
 *
 * The link checks each request against the standard's limits, and completes a command only with a
 * reply of the right function and size, or an exception. So a count is checked here only
 * where too large a one would overrun the request.
 */
#include <string.h>

#include "device.h"
#include "modbus.h"

enum {
    READ_COILS = 1,
    READ_DISCRETE_INPUTS = 2,
    READ_HOLDING_REGISTERS = 3,
    READ_INPUT_REGISTERS = 4,
    WRITE_COIL = 5,
    WRITE_REGISTER = 6,
    WRITE_COILS = 15,
    WRITE_REGISTERS = 16,

    REQUEST_HEAD = 5,              /* a function, an address, and a count or a value */
    WRITE_DATA = REQUEST_HEAD + 1, /* where a write's values begin, after their size in bytes */
    READ_DATA = 2,                 /* where a reply's begin, after a function and their size */

    MAX_WRITE_COILS = 1968,
    MAX_WRITE_REGISTERS = 123,
    COIL_ON = 0xff00
};

/* A request, and then in its place the reply. */
typedef struct {
    size_t size;
    uint8_t bytes[MODBUS_MAX_PDU];
} pdu_t;

static void put_word(uint8_t *out, size_t word)
{
    out[0] = (uint8_t)(word >> 8);
    out[1] = (uint8_t)word;
}

/* Starts a request, with zeros after its head. */
static void begin(pdu_t *pdu, uint8_t function, uint16_t address, size_t count_or_value)
{
    memset(pdu, 0, sizeof *pdu);
    pdu->size = REQUEST_HEAD;
    pdu->bytes[0] = function;
    put_word(&pdu->bytes[1], address);

    /* A count that does not fit must stay too large, so that the link refuses it. */
    put_word(&pdu->bytes[3], count_or_value < UINT16_MAX ? count_or_value : UINT16_MAX);
}

/* Adds the size of a write's values to its request. Without it the link refuses the request. */
static void add_data_size(pdu_t *pdu, size_t size)
{
    pdu->bytes[REQUEST_HEAD] = (uint8_t)size;
    pdu->size = WRITE_DATA + size;
}

static devsdk_status_t exchange(devsdk_modbus_t *client, pdu_t *pdu)
{
    client->exception = 0;
    client->maybe_sent = false;
    const devsdk_protocol_t *protocol = client->device->link.protocol;
    if (protocol != NULL && protocol != &devsdk_modbus_rtu) {
        return DEVSDK_ERR_INVALID;
    }

    const devsdk_command_t command = {
        .payload = pdu->bytes,
        .size = pdu->size,
        .deadline_ms = client->deadline_ms,
        .reply_timeout_ms = client->reply_timeout_ms,
        .unit = client->unit,
    };
    devsdk_event_t last;
    const devsdk_status_t status =
        devsdk_call(client->device, &command, pdu->bytes, sizeof pdu->bytes, &last);
    client->maybe_sent = last.maybe_sent;
    if (status != DEVSDK_OK) {
        return status;
    }
    if ((pdu->bytes[0] & MODBUS_EXCEPTION_BIT) != 0) { /* a broadcast leaves its request there */
        client->exception = pdu->bytes[1];
        return DEVSDK_ERR_EXCEPTION;
    }
    return DEVSDK_OK;
}

static devsdk_status_t read_bits(devsdk_modbus_t *client, uint16_t address, size_t count,
                                 bool *values, uint8_t function)
{
    pdu_t pdu;
    begin(&pdu, function, address, count);
    const devsdk_status_t status = exchange(client, &pdu);
    if (status != DEVSDK_OK) {
        return status;
    }
    for (size_t i = 0; i < count; i++) {
        values[i] = (pdu.bytes[READ_DATA + i / 8] & 1u << i % 8) != 0;
    }
    return DEVSDK_OK;
}

static devsdk_status_t read_registers(devsdk_modbus_t *client, uint16_t address, size_t count,
                                      uint16_t *values, uint8_t function)
{
    pdu_t pdu;
    begin(&pdu, function, address, count);
    const devsdk_status_t status = exchange(client, &pdu);
    if (status != DEVSDK_OK) {
        return status;
    }
    for (size_t i = 0; i < count; i++) {
        const uint8_t *word = &pdu.bytes[READ_DATA + 2 * i];
        values[i] = (uint16_t)(word[0] << 8 | word[1]);
    }
    return DEVSDK_OK;
}

devsdk_status_t devsdk_modbus_read_coils(devsdk_modbus_t *client, uint16_t address, size_t count,
                                         bool *values)
{
    return read_bits(client, address, count, values, READ_COILS);
}

devsdk_status_t devsdk_modbus_read_discrete_inputs(devsdk_modbus_t *client, uint16_t address,
                                                   size_t count, bool *values)
{
    return read_bits(client, address, count, values, READ_DISCRETE_INPUTS);
}

devsdk_status_t devsdk_modbus_read_holding_registers(devsdk_modbus_t *client, uint16_t address,
                                                     size_t count, uint16_t *values)
{
    return read_registers(client, address, count, values, READ_HOLDING_REGISTERS);
}

devsdk_status_t devsdk_modbus_read_input_registers(devsdk_modbus_t *client, uint16_t address,
                                                   size_t count, uint16_t *values)
{
    return read_registers(client, address, count, values, READ_INPUT_REGISTERS);
}

devsdk_status_t devsdk_modbus_write_coil(devsdk_modbus_t *client, uint16_t address, bool value)
{
    pdu_t pdu;
    begin(&pdu, WRITE_COIL, address, value ? COIL_ON : 0);
    return exchange(client, &pdu);
}

devsdk_status_t devsdk_modbus_write_register(devsdk_modbus_t *client, uint16_t address,
                                             uint16_t value)
{
    pdu_t pdu;
    begin(&pdu, WRITE_REGISTER, address, value);
    return exchange(client, &pdu);
}

devsdk_status_t devsdk_modbus_write_coils(devsdk_modbus_t *client, uint16_t address, size_t count,
                                          const bool *values)
{
    pdu_t pdu;
    begin(&pdu, WRITE_COILS, address, count);
    if (count <= MAX_WRITE_COILS) {
        add_data_size(&pdu, (count + 7) / 8);
        for (size_t i = 0; i < count; i++) {
            pdu.bytes[WRITE_DATA + i / 8] |= (uint8_t)(values[i] << i % 8);
        }
    }
    return exchange(client, &pdu);
}

devsdk_status_t devsdk_modbus_write_registers(devsdk_modbus_t *client, uint16_t address,
                                              size_t count, const uint16_t *values)
{
    pdu_t pdu;
    begin(&pdu, WRITE_REGISTERS, address, count);
    if (count <= MAX_WRITE_REGISTERS) {
        add_data_size(&pdu, 2 * count);
        for (size_t i = 0; i < count; i++) {
            put_word(&pdu.bytes[WRITE_DATA + 2 * i], values[i]);
        }
    }
    return exchange(client, &pdu);
}
