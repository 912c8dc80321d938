"""The reducer of a word count for Hadoop Streaming."""

import sys


def main() -> None:
    current, total = None, 0
    for line in sys.stdin:
        word, count = line.split("\t")
        if word != current:
            if current is not None:
                sys.stdout.write(f"{current}\t{total}\n")
            current, total = word, 0
        total += int(count)
    if current is not None:
        sys.stdout.write(f"{current}\t{total}\n")


main()
