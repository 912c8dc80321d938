"""Showing an encoded key in a message."""

from pymr._keys import decode_key


def describe_key(encoded: bytes) -> str:
    """A key, or the start of a long one."""
    for ending in (b"", b"\0", b"\0\0"):
        try:
            return repr(decode_key(encoded + ending)) + ("..." if ending else "")
        except (ValueError, ArithmeticError):
            continue
    return repr(encoded)
