from pathlib import Path
from typing import Annotated

import typer

from trainyard.cli.common import StackName, chosen_stack

app = typer.Typer(help="Grant, revoke and list people's access to teams.", no_args_is_help=True)
Person = Annotated[str, typer.Argument(help="A short name in lower case.")]


@app.command()
def grant(
    person: Person,
    team: Annotated[str, typer.Option(help="One of `trainyard:teams`.")],
    stack: StackName = None,
    duration: Annotated[str, typer.Option("--for", help="How long the file is valid, from 10m to 366d.")] = "30d",
    to: Annotated[Path | None, typer.Option(help="The file to write. Default: PERSON.access in .trainyard.")] = None,
) -> None:
    """Write an access file for a person. `trainyard init --access` makes a project from it."""
    from trainyard.client.teams import access

    loaded = chosen_stack(stack)
    file = to or loaded.project.private / f"{person}.access"
    until = access.grant(loaded, person, team, duration, file)
    print(f"Wrote {file}. Whoever has it is {person} in {team} until {until}, so hand it over as you would a password.")


@app.command()
def revoke(
    person: Person,
    team: Annotated[str | None, typer.Option(help="Revoke only the access to this team.")] = None,
    stack: StackName = None,
) -> None:
    """Invalidate all of a person's access files within ten seconds. The person's runs go on."""
    from trainyard.client.teams import access

    print(f"{person} no longer has access to {', '.join(access.revoke(chosen_stack(stack), person, team))}.")


@app.command("list")
def list_members(stack: StackName = None) -> None:
    """Show who has access to which team, and until when."""
    from trainyard.client.teams.access import members

    lines = [
        f"{team}: {person} until {until}"
        for team, each in members(chosen_stack(stack)).items()
        for person, until in each.items()
    ]
    print("\n".join(lines) or "Nobody has been granted access.")
