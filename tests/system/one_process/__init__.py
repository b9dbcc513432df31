"""Tests that each start a `sureloop dev` of their own."""
