from trainyard.cli.common import InvitationFile, OneRun, StackName
from trainyard.spec.project import Project


def accept(invitation: InvitationFile, stack: StackName = None, run: OneRun = None) -> None:
    """Store an invitation in the stack file, as a secret of the run that joins."""
    from trainyard.federation import inviting

    project, given = Project.current(), inviting.read_invitation(invitation)
    print(inviting.accept(inviting.load_uninvited(project, project.choose_stack(stack)), run, given))
