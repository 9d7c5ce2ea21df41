"""Tests of the Python wrapper and of Spark. Java and JavaScript have theirs in runtime/."""
