"""Kernels on whole tables and on masks."""
