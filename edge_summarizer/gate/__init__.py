"""The cheap first stage: it finds what changes in a small picture, and follows it as tracks."""
