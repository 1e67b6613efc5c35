"""From vectors to names, as pure functions of batched arrays: no I/O and nothing async."""
