"""`sureloop eval`: recording threads as cases, and playing them against a project."""
