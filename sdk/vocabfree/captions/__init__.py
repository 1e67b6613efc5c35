"""Caption text: reading it from files, finding the names in it, and writing it out."""
