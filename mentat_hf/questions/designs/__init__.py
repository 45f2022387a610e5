"""Pairs, factorials and saved designs."""
