"""The commands, for the console script and for Slicer's batch mode alike."""

import io
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence

from spinalseg.cli.parser import build_parser
from spinalseg.errors import Refusal

REFUSED, INTERRUPTED = 1, 130


def main(argv: Sequence[str] | None = None, install: Callable[[Namespace], None] | None = None) -> int:
    """Returns the exit code. A usage error raises SystemExit(2), as argparse does.

    Only Slicer passes `install`, which fetches what a command needs.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # A file name may not fit the console's code page.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = build_parser().parse_args(argv)
    arguments.in_slicer = install is not None
    try:
        if install and arguments.install_dependencies:
            install(arguments)
        from spinalseg.cli import commands

        getattr(commands, arguments.command)(arguments)
    except Refusal as refusal:
        print(f"spinalseg: {refusal}", file=sys.stderr)
        return REFUSED
    except OSError as error:  # Such as a folder on the way to a file that we may not enter.
        print(f"spinalseg: {error}", file=sys.stderr)
        return REFUSED
    except MemoryError:
        print(
            "spinalseg: There is not enough memory for this scan. Crop it to the spine, or close other programs.",
            file=sys.stderr,
        )
        return REFUSED
    except KeyboardInterrupt:
        print("spinalseg: Interrupted.", file=sys.stderr)
        return INTERRUPTED
    return 0
