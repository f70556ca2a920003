"""`shaderbuild init`: writes a manifest for an existing tree."""
