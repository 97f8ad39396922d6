"""A pymodbus client of unit 7, which prints a line for each reply.

Usage: client.py tcp|rtu|ascii PORT [CA CERT KEY]. PORT is a TCP port on 127.0.0.1 or a
serial port's path. With the three files, it speaks TLS.
"""

import asyncio
import ssl
import sys

from pymodbus.client import AsyncModbusSerialClient, AsyncModbusTcpClient, AsyncModbusTlsClient
from pymodbus.client.base import ModbusBaseClient
from pymodbus.mei_message import ReadDeviceInformationRequest
from pymodbus.register_read_message import ReadWriteMultipleRegistersRequest
from pymodbus.register_write_message import MaskWriteRegisterRequest
from pymodbus.transaction import ModbusAsciiFramer, ModbusRtuFramer, ModbusSocketFramer

UNIT: int = 7
TIMEOUT: int = 30
FRAMERS: dict[str, type] = {"tcp": ModbusSocketFramer, "rtu": ModbusRtuFramer, "ascii": ModbusAsciiFramer}


def client(framing: str, port: str, *files: str) -> ModbusBaseClient:
    """These are the asyncio clients, since in 3.0 the blocking one cannot read TLS replies in two parts."""
    framer = FRAMERS[framing]
    if not port.isdigit():
        return AsyncModbusSerialClient(port, framer=framer, baudrate=115200, timeout=TIMEOUT)
    if not files:
        return AsyncModbusTcpClient("127.0.0.1", int(port), framer=framer, timeout=TIMEOUT)
    context = ssl.create_default_context(cafile=files[0])
    context.load_cert_chain(files[1], files[2])
    # The default framer for TLS leaves out the MBAP header.
    return AsyncModbusTlsClient("127.0.0.1", int(port), framer=framer, sslctx=context, server_hostname="127.0.0.1", timeout=TIMEOUT)


async def main() -> None:
    c = client(*sys.argv[1:])
    await c.connect()
    for reply in (
        await c.write_register(11, 500, slave=UNIT),
        await c.write_registers(12, [600, 700], slave=UNIT),
        await c.write_coil(1, True, slave=UNIT),
        await c.write_coils(3, [True, True], slave=UNIT),
        await c.execute(MaskWriteRegisterRequest(20, 0x00F0, 0x0101, unit=UNIT)),
    ):
        assert not reply.isError(), reply
    print((await c.read_holding_registers(10, 5, slave=UNIT)).registers)
    print((await c.read_input_registers(10, 3, slave=UNIT)).registers)
    print([int(bit) for bit in (await c.read_coils(0, 8, slave=UNIT)).bits])
    print([int(bit) for bit in (await c.read_discrete_inputs(0, 8, slave=UNIT)).bits])
    exchange = ReadWriteMultipleRegistersRequest(read_address=20, read_count=2, write_address=21, write_registers=[9], unit=UNIT)
    print((await c.execute(exchange)).registers)
    print((await c.read_holding_registers(199, 2, slave=UNIT)).exception_code)
    print((await c.write_register(100, 1, slave=UNIT)).exception_code)
    print((await c.execute(ReadDeviceInformationRequest(unit=UNIT))).information)
    await c.close()


asyncio.run(main())
