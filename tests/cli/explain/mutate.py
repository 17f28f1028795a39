"""Seeded damage to sample inputs, for the fuzz targets that replay.c runs."""

import random
import re
import struct

from tests.harness import PROGRAMS, run

NUMBERS = (b"0", b"-1", b"1e308", b"9" * 19, b"9" * 400, b"0.0001", b"1,2,3", b"31", b"32")
JUNK = (
    b"\\",
    b"\\u",
    b"\\x1b[",
    b"\x1b]",
    b"\x1b",
    b"[0;",
    b"&#",
    b"\0",
    b"\r",
    b"\n[rank0]: ",
    b'"',
)


def mutate(rng, samples):
    data = rng.choice(samples)
    for _ in range(rng.randrange(1, 5)):
        at, kind = rng.randrange(len(data) + 1), rng.randrange(6)
        if kind == 0:
            data = data[:at] + data[at + rng.randrange(60) :]
        elif kind == 1:
            data = data[:at] + rng.choice(JUNK) * rng.choice((1, 1, 300)) + data[at:]
        elif kind == 2:
            data = data[:at] + rng.choice(samples)
        elif kind == 3:
            data = data[:at] + bytes([rng.randrange(256)]) + data[at:]
        else:
            data = re.sub(
                rb"\d[\d.]*", lambda m: rng.choice(NUMBERS) if rng.random() < 0.2 else m[0], data
            )
    return data


def mutations(samples, count):
    rng = random.Random(7)
    return [mutate(rng, samples) for _ in range(count)]


def replay(test, target, inputs):
    stream = b"".join(struct.pack("=I", len(data)) + data for data in inputs)
    result = run(PROGRAMS / target, stdin=stream.decode(errors="surrogateescape"))
    test.assertEqual((result.returncode, result.stdout), (0, f"{len(inputs)}\n"), result.stderr)
