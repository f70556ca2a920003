"""Output formats for engines: C headers, NVSP blobs and packs."""
