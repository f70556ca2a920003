"""The SPIR-V target: compiling, reading and mending modules."""
