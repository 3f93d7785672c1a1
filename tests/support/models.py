"""Fixtures that give tests a prepared backbone."""
