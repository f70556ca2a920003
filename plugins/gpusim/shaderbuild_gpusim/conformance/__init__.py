"""Runs the tests of llvm/offload-test-suite, from a folder that the user names."""
