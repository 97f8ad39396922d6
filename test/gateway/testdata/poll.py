"""poll.py PORT FIRST CLIENTS READS: pymodbus clients that read at once.

Prints a line for each read: the unit, the address, and then the four values or
"exception" and its code. Every read is of different registers.
"""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from pymodbus.client import ModbusTcpClient

port, first, clients, reads = map(int, sys.argv[1:])
connected = threading.Barrier(clients, timeout=30)


def poll(n):
    client = ModbusTcpClient("127.0.0.1", port, timeout=30, retries=0)
    assert client.connect()
    connected.wait()
    unit, lines = 1 + n % 5, []
    for address in range(n * 1000, n * 1000 + reads * 4, 4):
        reply = client.read_holding_registers(address, 4, slave=unit)
        result = ["exception", reply.exception_code] if reply.isError() else reply.registers
        lines.append(" ".join(map(str, [unit, address, *result])))
    client.close()
    return lines


with ThreadPoolExecutor(clients) as pool:
    for lines in pool.map(poll, range(first, first + clients)):
        print("\n".join(lines))
