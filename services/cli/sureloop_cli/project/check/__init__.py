"""`sureloop check`: every mistake in a project that can be found without the platform or a model."""
