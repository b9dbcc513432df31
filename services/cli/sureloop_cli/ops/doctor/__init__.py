"""`sureloop doctor`: tries each connection that is set, and says how to mend what fails."""
