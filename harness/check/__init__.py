"""Trying one entry before it plays."""
