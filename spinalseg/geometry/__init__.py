"""Volumes, lines, sections and tubes, in RAS millimetres.

The files that reading a scan needs say `import scipy`, which loads each of its packages on first use. So a command can
read its scan on one core while it imports them on the other.
"""
