"""From vectors to names. Pure functions of arrays and text: no I/O and nothing async."""
