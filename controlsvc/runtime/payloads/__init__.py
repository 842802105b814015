"""Declares, weighs and follows what a tool carries."""
