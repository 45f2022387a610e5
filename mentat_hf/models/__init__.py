"""Asking a model: back ends, run files and batches."""
