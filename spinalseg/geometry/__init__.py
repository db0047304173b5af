"""Arrays and curves that know where they lie, in RAS millimetres."""
