"""Units of time, and the syntax of durations."""

import re

BILLION = 10**9
NANOSECONDS = {
    "ns": 1,
    "us": 10**3,
    "ms": 10**6,
    "s": BILLION,
    "m": 60 * BILLION,
    "h": 3600 * BILLION,
    "d": 86400 * BILLION,
    "w": 7 * 86400 * BILLION,
}
DURATION = re.compile(rf"([-+]?\d+(?:\.\d+)?) ?({'|'.join(NANOSECONDS)})")  # groups: the amount and the unit

# In each unit from seconds to nanoseconds, Unix times reach their bound in March 1973, and the next in the year 5138.
UNIX_BOUNDS = (10**8, 10**11, 10**14, 10**17)
