"""SeaweedFS, an S3 server, on loopback."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import s3fs
from botocore.exceptions import BotoCoreError

PREFIX = Path(__file__).resolve().parents[2] / ".cache" / "seaweedfs"
KEY, SECRET = "pymr-test-key", "pymr-test-secret"
READER_KEY, READER_SECRET = "pymr-reader-key", "pymr-reader-secret"


def weed() -> str:
    """The server's program: the one on the PATH, or else conda-forge's."""
    if found := shutil.which("weed") or shutil.which("weed", path=PREFIX / "bin"):
        return found
    install = ["micromamba", "create", "-y", "-q", "-p", PREFIX, "-c", "conda-forge", "seaweedfs"]
    subprocess.run(install, check=True)
    return str(PREFIX / "bin" / "weed")


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


def identity(key: str, secret: str, *actions: str) -> dict:
    credentials = [{"accessKey": key, "secretKey": secret}]
    return {"name": key, "credentials": credentials, "actions": actions}


class Seaweed:
    def __init__(self, program: str, folder: Path) -> None:
        self.folder = folder
        parts = ("s3", "master", "volume", "filer")
        flags = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
        ports = dict(zip(flags, free_ports(len(flags)), strict=True))
        self.port = ports["s3.port"]
        identities = [
            identity(KEY, SECRET, "Admin", "Read", "Write", "List"),
            identity(READER_KEY, READER_SECRET, "Read", "List"),
        ]
        (folder / "s3.json").write_text(json.dumps({"identities": identities}))
        self.command = [
            *[program, "server", "-s3", "-dir=.", "-s3.config=s3.json", "-s3.port.iceberg=0"],
            *["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"],
            *["-volume.max=1000", "-master.volumeSizeLimitMB=64", "-volume.minFreeSpace=0"],
            *[f"-{flag}={port}" for flag, port in ports.items()],
        ]
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def client(self) -> s3fs.S3FileSystem:
        """A view of the server that does not go through pymr."""
        endpoint = self.environment["AWS_ENDPOINT_URL"]
        return s3fs.S3FileSystem(
            key=KEY, secret=SECRET, endpoint_url=endpoint, use_listings_cache=False
        )

    def _can_store(self) -> bool:
        """Its port opens whether or not its volume server has joined."""
        try:
            socket.create_connection(("127.0.0.1", self.port)).close()
            client = self.client()
            client.makedirs("ready", exist_ok=True)
            client.pipe("ready/file", bytes(1 << 20))
        except (OSError, BotoCoreError):
            return False
        return True

    def __enter__(self) -> "Seaweed":
        log = self.folder / "log"
        with open(log, "wb") as output:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, stdout=output, stderr=output
            )
        deadline = time.monotonic() + 240
        while self.process.poll() is None and time.monotonic() < deadline:
            if self._can_store():
                return self
            time.sleep(0.1)
        self.__exit__()
        raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-3000:]}")

    def __exit__(self, *_) -> None:
        self.process.kill()
        self.process.wait()
