"""Decodes DXIL, from the text that DXC disassembles it to."""
