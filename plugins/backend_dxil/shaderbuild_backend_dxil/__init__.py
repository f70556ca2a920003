"""The DXIL target: compiling, signing and reading containers."""
