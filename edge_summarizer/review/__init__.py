"""Looking at a folder of keyframes: contact sheet, digest and web page."""
