from trainyard.cli.common import InvitationFile, OneRun, StackName, chosen_stack


def accept(invitation: InvitationFile, stack: StackName = None, run: OneRun = None) -> None:
    """Store an invitation in the stack file, as a secret of the run that joins."""
    from trainyard.client.federation import invite

    given = invite.read_invitation(invitation)
    print(invite.accept(chosen_stack(stack), run, given))
