"""Lets `python -m spinalseg` stand for the `spinalseg` program."""

from spinalseg.cli.console import run

if __name__ == "__main__":
    run()
