"""Drivers for the tools that attrsel is compared with."""
