"""Finds which ranks have connected to the master, from the master's table of TCP sockets."""

from ipaddress import IPv4Address

_ESTABLISHED, _LISTENING = "01", "0A"


def joined_addresses(sockets: str, port: int) -> set[str] | None:
    """Returns the peers of the port in the text of /proc/net/tcp and tcp6, or None if nothing listens there."""
    rows = [row for line in sockets.splitlines() if len(row := line.split()) > 3 and row[1].endswith(f":{port:04X}")]
    if not any(row[3] == _LISTENING for row in rows):
        return None
    # An IPv4 address is the last four bytes, lowest first.
    peers = (row[2].partition(":")[0][-8:] for row in rows if row[3] == _ESTABLISHED)
    return {str(IPv4Address(bytes.fromhex(peer)[::-1])) for peer in peers}
