"""A pymodbus server for named points, as unit 7: `points.py CASES`.

It writes the cases that it serves to the file CASES, as JSON, and then prints its TCP
port. All expected registers are made here, by pymodbus's builder and by struct.

Input registers from 0 hold each case's value, and holding registers from 0 start as
FILL. Holding registers from 1000 misbehave, and from 40000 are a SunSpec inverter.
"""

import asyncio
import json
import struct
import sys
from typing import Iterator, TypedDict

from pymodbus.constants import Endian
from pymodbus.datastore import ModbusServerContext, ModbusSlaveContext, ModbusSparseDataBlock
from pymodbus.payload import BinaryPayloadBuilder
from pymodbus.server.async_io import ModbusTcpServer

FILL: int = 0xA5C3
CLAMPED: int = 1000  # keeps at most 100; the next register does not exist
HANGS_UP: int = 1002  # drops a write, and closes the connection
WRITES: int = 1003  # counts the writes to those

# The order of the bytes in a register, and of the registers.
ORDERS: dict[str, tuple[str, str]] = {
    "abcd": (Endian.Big, Endian.Big),
    "cdab": (Endian.Big, Endian.Little),
    "badc": (Endian.Little, Endian.Big),
    "dcba": (Endian.Little, Endian.Little),
}

# The type, the bits, the value as text, the builder's method, and what to give it.
# Where a point is part of a register, the rest of that is FILL.
NUMBERS: list[tuple[str, str, str, str, float]] = [
    ("uint16", "", "65027", "16bit_uint", 65027),
    ("int16", "", "-12345", "16bit_int", -12345),
    ("hex", "", "0xbe0f", "16bit_uint", 0xBE0F),
    ("uint32", "", "4275878552", "32bit_uint", 4275878552),
    ("int32", "", "-123456789", "32bit_int", -123456789),
    ("uint64", "", "18364758544493064721", "64bit_uint", 18364758544493064721),
    ("int64", "", "-81985529216486895", "64bit_int", -81985529216486895),
    ("float16", "", "-12.34", "16bit_float", -12.34),
    ("float32", "", "230.1", "32bit_float", 230.1),
    ("float64", "", "-1234.5678901234", "64bit_float", -1234.5678901234),
    ("bcd16", "", "1290", "16bit_uint", 0x1290),
    ("bcd32", "", "12345678", "32bit_uint", 0x12345678),
    ("bcd64", "", "9876543210123456", "64bit_uint", 0x9876543210123456),
    ("uint8", "", "254", "16bit_uint", FILL & 0xFF00 | 254),
    ("int8", ".high", "-3", "16bit_uint", FILL & 0x00FF | 0xFD00),
    ("bool", ".3", "true", "16bit_uint", FILL | 1 << 3),
    ("uint16", ".6-9", "10", "16bit_uint", FILL & ~(15 << 6) | 10 << 6),
]


class Case(TypedDict):
    type: str
    bits: str
    order: str
    value: str
    offset: int
    before: list[int]
    registers: list[int]


def build(order: str, method: str, value: float) -> list[int]:
    builder = BinaryPayloadBuilder(byteorder=ORDERS[order][0], wordorder=ORDERS[order][1])
    getattr(builder, "add_" + method)(value)
    return builder.to_registers()


def words(layout: str, *values: float | bytes) -> list[int]:
    data = struct.pack(">" + layout, *values)
    return list(struct.unpack(f">{len(data) // 2}H", data))


def cases() -> Iterator[Case]:
    text = ("string[4]", "", "Meter-7", "64bit_uint", int.from_bytes(b"Meter-7\0", "big"))
    offset = 0
    for order in ORDERS:
        for kind, bits, shown, method, value in [*NUMBERS, text]:
            registers = build(order, method, value)
            before = build(order, "16bit_uint", FILL) * len(registers)
            yield Case(type=kind, bits=bits, order=order, value=shown, offset=offset, before=before, registers=registers)
            offset += len(registers)


def model(number: int, body: list[int]) -> list[int]:
    return [number, len(body), *body]


def inverter(power: int) -> list[int]:
    """A device that gives 1200 W, 1500 W and 700 W with any of three scale factors."""
    none, unsigned_none = -0x8000, 0xFFFF
    ac = words("4Hh", 1234, 411, unsigned_none, unsigned_none, -2)
    ac += words("6Hh", 0, 0, 0, 2301, 0, 0, none)  # volts, with no scale factor
    ac += words("hh Hh hh hh hh", 12000 // 10 ** (power + 1), power, 4998, -2, none, 0, -50, 0, 0, 0)
    ac += words("Ih 6h 5h", 4_000_000_123, 1, *[0] * 6, 415, none, none, none, -1)
    ac += words("HH 6I", 4, unsigned_none, 0, *[0xFFFFFFFF] * 5)
    dc = words("4h I HH", 0, 0, power, 0, 0, 2, unsigned_none)
    for number, watts in enumerate([1500, 700], 1):
        dc += words("H16s 3H II hH I", number, b"String %d" % number, 0, 0, watts * 10 // 10 ** (power + 1), 0, 0, none, 4, 0)
    return [
        *words("4s", b"SunS"),
        *model(1, words("32s32s16s16s32sH", b"Acme Solar", b"X-3000  ", b"", b"1.2", b"0042", 7)),
        *model(103, ac),
        *model(64321, [103] * 9),
        *model(160, dc),
        *model(123, words("21H 3h", *[0] * 21, -2, none, 0)),
        *model(0xFFFF, []),
    ]


class Holding(ModbusSparseDataBlock):
    """Changes the scale factors before each read, and misbehaves where it should."""

    server: ModbusTcpServer
    reads: int = 0

    def getValues(self, address: int, count: int = 1) -> list[int]:
        self.reads += 1
        for at, new in enumerate(inverter(self.reads * self.reads % 7 % 3 - 1), 40000):
            if at in SCALED:
                self.values[at] = new
        return super().getValues(address, count)

    def setValues(self, address: int, values: list[int], use_as_default: bool = False) -> None:
        if CLAMPED <= address < WRITES:
            self.values[WRITES] += 1
        if address == CLAMPED:
            values = [min(100, values[0])]
        if address == HANGS_UP:
            for connection in list(self.server.active_connections.values()):
                connection.transport.abort()
            return
        super().setValues(address, values, use_as_default)


SCALED: set[int] = {at for at, (a, b) in enumerate(zip(inverter(-1), inverter(0)), 40000) if a != b}


async def serve(path: str) -> None:
    served = list(cases())
    with open(path, "w", encoding="utf-8") as file:
        json.dump(served, file)
    holding = Holding(
        dict(enumerate(r for case in served for r in case["before"]))
        | {CLAMPED: 0, HANGS_UP: 0, WRITES: 0}
        | dict(enumerate(inverter(0), 40000))
    )
    unit = ModbusSlaveContext(
        co=ModbusSparseDataBlock({0: False, 1: False}),
        di=ModbusSparseDataBlock({0: False, 1: True}),
        hr=holding,
        ir=ModbusSparseDataBlock(dict(enumerate(r for case in served for r in case["registers"]))),
        zero_mode=True,
    )
    holding.server = ModbusTcpServer(ModbusServerContext({7: unit}, single=False), address=("127.0.0.1", 0))
    serving = asyncio.create_task(holding.server.serve_forever())
    await holding.server.serving
    print(holding.server.server.sockets[0].getsockname()[1], flush=True)
    await serving


if __name__ == "__main__":
    asyncio.run(serve(sys.argv[1]))
