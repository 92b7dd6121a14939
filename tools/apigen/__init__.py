"""Turns API models and notes into wrappers, export stubs and CTF metadata."""
