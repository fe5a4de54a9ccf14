"""The parts of the Pulumi program that users do not import."""
