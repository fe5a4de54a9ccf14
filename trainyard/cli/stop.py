from trainyard.cli.common import RunName, StackName, chosen_target


def stop(run: RunName, stack: StackName = None) -> None:
    """End a run and free its GPUs. Its output stays."""
    from trainyard.client.runs.actions import stop_run

    print(stop_run(chosen_target(stack), run))
