"""The mapper of a word count for Hadoop Streaming."""

import sys

for line in sys.stdin:
    if words := line.split():
        sys.stdout.write("\t1\n".join(words) + "\t1\n")
