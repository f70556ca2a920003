"""Simulation cases: `*.test.toml` files, and the ones that `--auto` makes up."""
