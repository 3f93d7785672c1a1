"""The weights that ship in the package, and their file format."""
