"""All of a user's data, as a zip that is made while it is sent."""
