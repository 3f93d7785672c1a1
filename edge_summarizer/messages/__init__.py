"""The wire format, which the store also keeps."""
