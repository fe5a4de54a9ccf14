def schema() -> None:
    """Print the JSON Schema of stack files, for an editor."""
    from trainyard.spec.loading.schema import schema_text

    print(schema_text(), end="")
