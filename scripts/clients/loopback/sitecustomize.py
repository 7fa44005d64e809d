"""Loaded by each client's Python. It stops any telemetry or look-up that the client's own switches miss."""

import sys

LOOPBACK = (None, "127.0.0.1", "::1", "localhost", b"127.0.0.1", b"localhost")


def refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in LOOPBACK:
        print(f"The client was kept from reaching {host}.", file=sys.stderr)
        raise OSError("Only loopback may be reached here.")


sys.addaudithook(refuse_other_hosts)
