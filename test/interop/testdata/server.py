"""A pymodbus server for unit 7: `server.py tcp|rtu|ascii [PORT|udp]`.

Without a serial port it listens on TCP or UDP, in any framing. Its first line of
output is its port, or 0, and means that it is ready.
"""

import asyncio
import sys

from pymodbus.datastore import ModbusSequentialDataBlock, ModbusServerContext, ModbusSlaveContext
from pymodbus.device import ModbusDeviceIdentification
from pymodbus.server.async_io import ModbusSerialServer, ModbusTcpServer, ModbusUdpServer
from pymodbus.transaction import ModbusAsciiFramer, ModbusRtuFramer, ModbusSocketFramer

UNIT: int = 7
SIZE: int = 4096
FRAMERS: dict[str, type] = {"tcp": ModbusSocketFramer, "rtu": ModbusRtuFramer, "ascii": ModbusAsciiFramer}

# Too much for one reply, so the client must ask for the rest.
IDENTITY: dict[int, str] = {0: "Acme", 1: "M-1", 2: "1.0", 3: "u" * 100, 4: "p" * 100, 5: "m" * 100}


def tables() -> ModbusServerContext:
    unit = ModbusSlaveContext(
        co=ModbusSequentialDataBlock(0, [i % 5 == 0 for i in range(SIZE)]),
        di=ModbusSequentialDataBlock(0, [i % 3 == 0 for i in range(SIZE)]),
        hr=ModbusSequentialDataBlock(0, [0x1000 + i for i in range(SIZE)]),
        ir=ModbusSequentialDataBlock(0, [0x8000 + i for i in range(SIZE)]),
        zero_mode=True,
    )
    return ModbusServerContext({UNIT: unit}, single=False)


async def serve(framing: str, port: str | None = None) -> None:
    identity = ModbusDeviceIdentification(IDENTITY)
    if port == "udp":
        server = ModbusUdpServer(tables(), FRAMERS[framing], identity, ("127.0.0.1", 0))
        serving = asyncio.create_task(server.serve_forever())
        await server.serving
        print(server.protocol.get_extra_info("sockname")[1], flush=True)
        await serving
    elif port:
        server = ModbusSerialServer(tables(), FRAMERS[framing], identity, port=port, baudrate=115200)
        await server.start()
        print(0, flush=True)
        await server.serve_forever()
    else:
        server = ModbusTcpServer(tables(), FRAMERS[framing], identity, ("127.0.0.1", 0))
        serving = asyncio.create_task(server.serve_forever())
        await server.serving
        print(server.server.sockets[0].getsockname()[1], flush=True)
        await serving


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
