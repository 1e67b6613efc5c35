"""Which writes a store may give up on."""

from vocabfree.stores.protocol import Kind

# An image's answer waits while these are written, and they can be computed again: so a write of them gives up early.
DISPENSABLE_KINDS: frozenset[Kind] = frozenset({"memories", "names"})
