"""`python -m overspill` is the `overspill` command."""

import os
import signal
import sys

from . import _files


def main() -> None:
    words = sys.argv[1:]
    if words[:2] == ["kernel", "install"]:
        # This Python is the one that the user means. A --python of theirs comes later, and wins.
        words[2:2] = ["--python", sys.executable]

    # Python ignores these signals, and the job would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        command = str(_files.prefix() / _files.COMMAND)
        os.execv(command, [command, *words])
    except OSError as error:
        print(f"overspill: {error}", file=sys.stderr)
        sys.exit(125)


if __name__ == "__main__":
    main()
