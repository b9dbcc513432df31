"""Commands for whoever runs Sureloop."""
