"""From a camera or a file to clean, upright, evenly spaced samples."""
