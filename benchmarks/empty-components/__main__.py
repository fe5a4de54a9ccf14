"""Declares as many resources as the stack's name says. They have no inputs, and no provider is asked about them."""

import pulumi

for number in range(int(pulumi.get_stack().removeprefix("many"))):
    pulumi.ComponentResource("bench:index:Empty", f"empty-{number}")
