"""One reflection for both targets, and the interface checks built on it."""
