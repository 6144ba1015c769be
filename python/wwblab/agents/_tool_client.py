"""``wwb-tool``, which a command calls. Its text is passed to ``python -c``; nothing imports it."""

import json
import os
import socket
import sys
import threading

USAGE = "usage: wwb-tool NAME ['JSON arguments' | - to read them from standard input], or mcp"


def forward_input(host: socket.socket) -> None:
    while chunk := os.read(0, 2**16):
        host.sendall(chunk)
    host.shutdown(socket.SHUT_WR)


def main(address: str, name: str = "--help", arguments: str = "", *extra: str) -> int | str:
    if extra or name.startswith("-"):
        return USAGE
    with socket.socket(socket.AF_UNIX) as host:
        host.connect(address)
        host.sendall(json.dumps(name).encode() + b"\n")
        if name == "mcp" or arguments == "-":
            threading.Thread(target=forward_input, args=[host], daemon=True).start()
        else:
            host.sendall(os.fsencode(arguments))
            host.shutdown(socket.SHUT_WR)
        line = b""
        for line in host.makefile("rb"):
            sys.stdout.buffer.write(line)
            sys.stdout.flush()
    return int(name != "mcp" and (not line or "error" in json.loads(line)))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
