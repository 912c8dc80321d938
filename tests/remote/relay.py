"""A TCP relay on loopback that breaks connections, as a bad network does."""

import contextlib
import socket
import threading


class Relay:
    """Cuts the first `cuts` connections that have brought more than `after` bytes back."""

    def __init__(self, port, cuts, after):
        self._port, self.cuts, self._after = port, cuts, after
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.bytes_back = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                server = socket.create_connection(("127.0.0.1", self._port))
                for ends in [(client, server, False), (server, client, True)]:
                    threading.Thread(target=self._pass, args=ends, daemon=True).start()

    def _pass(self, source, target, back):
        passed = 0
        with source, contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                passed += len(data)
                self.bytes_back += back * len(data)
                if back and self.cuts and passed > self._after:
                    self.cuts -= 1
                    break
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.close()
