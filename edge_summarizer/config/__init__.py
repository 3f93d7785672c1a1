"""The config file: its keys and defaults in `schema`, and how it is read in `loading`."""
