"""The release number, in one place."""

VERSION = "1.1.0"
