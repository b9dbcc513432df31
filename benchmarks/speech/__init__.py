"""Measurements of speech, with the recordings and the stand-in that the tests use too."""
