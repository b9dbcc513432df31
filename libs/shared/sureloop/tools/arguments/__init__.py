"""From a function or a JSON Schema to what the model is shown, and what the runner checks."""
