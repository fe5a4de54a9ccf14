"""The client through which all code calls the Kubernetes API. Objects are plain JSON data."""
