from trainyard.cli.common import StackFile, StackName, chosen_file, report
from trainyard.spec.loading.problems import StackError
from trainyard.spec.loading.stack import load_with_program


def check(file: StackFile = None, stack_name: StackName = None) -> None:
    """Report every problem in a stack file. The exit status is 2 if there is any."""
    stack = load_with_program(file := chosen_file(file, stack_name))
    problems, warnings = list(stack.refusals), list(stack.advice)
    if stack.addons:
        from trainyard.client.charts.checking import check_addons

        more_problems, more_warnings = check_addons(stack)
        problems, warnings = problems + more_problems, warnings + more_warnings
    if problems:
        raise StackError(problems)
    for note in stack.excluded_files():
        report(note)
    for advice in warnings:
        report(f"{advice.file}:{advice.line}: warning: {advice.key}: {advice.message}")
    counts = {"host": len(stack.platform.hosts), "volume": len(stack.platform.volumes), "run": len(stack.runs)}
    counts |= {"add-on": len(stack.addons)} if stack.addons else {}
    found = ", ".join(f"{count} {noun}{'' if count == 1 else 's'}" for noun, count in counts.items())
    print(f"{file}: no problems ({found})")
