"""The entry point of `python -m attrsel`."""

from attrsel.cli import main

main()
