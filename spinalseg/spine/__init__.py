"""Reads the spine in CT and MR: what lies along a line, where the discs are, and their names. See docs/spine.md."""
