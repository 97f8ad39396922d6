"""server.py behind TLS, for clients that have a certificate: `tls_server.py mbap|tls CA CERT KEY`.

The first word chooses pymodbus's socket framer or its TLS framer.
"""

import asyncio
import ssl
import sys

from pymodbus.server.async_io import ModbusTlsServer
from pymodbus.transaction import ModbusSocketFramer, ModbusTlsFramer
from server import tables

FRAMERS: dict[str, type] = {"mbap": ModbusSocketFramer, "tls": ModbusTlsFramer}


async def serve(framer: str, ca: str, cert: str, key: str) -> None:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=ca)
    context.load_cert_chain(cert, key)
    server = ModbusTlsServer(tables(), FRAMERS[framer], address=("127.0.0.1", 0), sslctx=context, reqclicert=True)
    serving = asyncio.create_task(server.serve_forever())
    await server.serving
    print(server.server.sockets[0].getsockname()[1], flush=True)
    await serving


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
