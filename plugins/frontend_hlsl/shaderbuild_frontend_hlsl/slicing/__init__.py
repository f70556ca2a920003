"""The parts of the slice stage, which `slicer.py` puts together.

A whole run is `preprocess` (with `traps`), then `declarations`, `unit` and `dropped`. `constants`,
`idle` and `slots` say what a slice keeps though nothing names it.
`openings` shortens the first step for shaders that start alike. After a header edit, `expansions`
and `runs` do, and `unaffected` and `edits` shorten the rest. `changes` serves `explain`.
"""
