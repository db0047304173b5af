"""Many scans at once: finding them, running them so that a kill loses nothing, and reviewing them."""
