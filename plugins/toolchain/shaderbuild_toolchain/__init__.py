"""Installs releases of DXC."""
