"""Fetches Hadoop's jars with Maven, once, for the benchmarks and the cluster tests."""

import fcntl
import shutil
import subprocess
from pathlib import Path

POM = Path(__file__).resolve().with_name("hadoop-pom.xml")
LIB = POM.parent.parent / ".cache" / "hadoop" / "lib"
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"

#: What Hadoop's own scripts give a JVM of version 17 or later.
JVM_FLAGS = [
    "--add-opens=java.base/java.io=ALL-UNNAMED",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    "--add-opens=java.base/java.lang.reflect=ALL-UNNAMED",
    "--add-opens=java.base/java.math=ALL-UNNAMED",
    "--add-opens=java.base/java.net=ALL-UNNAMED",
    "--add-opens=java.base/java.text=ALL-UNNAMED",
    "--add-opens=java.base/java.util=ALL-UNNAMED",
    "--add-opens=java.base/java.util.concurrent=ALL-UNNAMED",
    "--add-opens=java.base/java.util.zip=ALL-UNNAMED",
    "--add-exports=java.base/sun.net.dns=ALL-UNNAMED",
    "--add-exports=java.base/sun.net.util=ALL-UNNAMED",
]


def jar_folder() -> Path:
    """The folder of jars, fetched anew whenever the POM has changed."""
    LIB.parent.mkdir(parents=True, exist_ok=True)
    fetched = LIB / POM.name
    with open(LIB.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not fetched.exists() or fetched.read_bytes() != POM.read_bytes():
            shutil.rmtree(LIB, ignore_errors=True)
            options = [f"-DoutputDirectory={LIB}", "-DincludeScope=runtime"]
            subprocess.run(["mvn", "-B", "-q", "-f", POM, COPY_JARS, *options], check=True)
            shutil.copy(POM, fetched)
    return LIB


def classpath() -> str:
    """What to give `java -cp`."""
    return f"{jar_folder()}/*"


if __name__ == "__main__":
    print(classpath())
