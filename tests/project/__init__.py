"""Tests of the project as a whole: its docs, its dependencies and its packages."""
