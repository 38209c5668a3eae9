"""Errors, documents and digests that every other folder shares. Imports none of them."""
