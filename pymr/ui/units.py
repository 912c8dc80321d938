"""Amounts as people read them."""


def size(amount: float) -> str:
    power = next((n for n in range(4) if amount < 1000 * 1024**n), 4)
    scaled = amount / 1024**power
    return f"{scaled:.{1 if power and scaled < 100 else 0}f} {('B', 'KB', 'MB', 'GB', 'TB')[power]}"


def duration(seconds: float) -> str:
    if seconds < 59.9:
        return f"{seconds:.{2 if seconds < 1 else 1}f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def roughly(number: int, noun: str) -> str:
    for unit, letter in ((10**9, "G"), (10**6, "M"), (10**3, "k")):
        if number >= max(unit, 10_000):
            return f"{number / unit:.{1 if number < 100 * unit else 0}f}{letter} {noun}s"
    return counted(number, noun)


def clipped(text: str, most: int) -> str:
    """Keeps both ends, since paths and tracebacks say most at theirs."""
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-(most // 2) :]}"
