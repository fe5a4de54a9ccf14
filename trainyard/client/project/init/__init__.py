"""The first stack file of a project, from what its user says and its hosts show."""
